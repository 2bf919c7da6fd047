import pytest

from tests.jobs.admin.conftest import trusted, viewer  # noqa: F401 (they are fixtures)
from tests.jobs.steps.conftest import script, start  # noqa: F401


@pytest.fixture(autouse=True)
def keep_logs(use_options):
    use_options(KEEP_LOGS="INFO")
