"""What must not leave the process with a report about a job."""

from contextlib import suppress
from functools import cached_property
from typing import Any

from django.db import Error as DatabaseError

from jobs.masking import Mask
from jobs.store import reading
from jobs.store.connection import CallerConnection
from jobs.store.hooks import HOOK_TASK
from jobs.store.payload import decode
from jobs.store.rows import JobRow


class JobSecrets:
    """Masks as the admin does, by the secrets in a job's arguments and its `meta`.

    A failure hook handles the arguments of the job that failed, so those count as its own. They are
    read at once, because a report may be made where no query can be sent, as in a coroutine.
    """

    def __init__(self, row: JobRow) -> None:
        self._rows = [row]
        if row.task == HOOK_TASK:
            (_task, failed_id, *_), _kwargs = decode(row.arguments)
            with suppress(DatabaseError):  # The hook needs the same row, and will report this.
                self._rows += [job[0] for job in reading.read_jobs(CallerConnection(), [failed_id])]

    def hide_in(self, value: Any) -> Any:
        """Return a copy of a JSON value with the secrets hidden."""
        for mask in self._masks:
            value = mask.value(value)
        return value

    @cached_property
    def _masks(self) -> list[Mask]:
        masks = [Mask.for_job(row.task, row.arguments) for row in self._rows]
        if meta := self._rows[0].meta:
            masks.append(Mask(list(decode(meta).items())))
        return masks
