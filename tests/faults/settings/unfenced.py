"""A queue that writes an outcome whoever holds the job, to show that the soak notices."""

from jobs.store import claiming, finishing
from tests.project.settings import *  # noqa: F403

FENCE = " AND claim = given.claim"

for module, name in [
    (finishing, "FINISH"),
    (finishing, "COMPLETE"),
    (claiming, "WRITE_OUTCOMES"),
    (claiming, "WRITE_COMPLETIONS"),
]:
    assert FENCE in getattr(module, name), "The fence is spelled differently now."
    setattr(module, name, getattr(module, name).replace(FENCE, ""))
