import os

import pytest

from tests.upgrade.releases import RELEASES, check_out


@pytest.fixture(scope="session")
def releases_folder(tmp_path_factory):
    """A folder for this test run. Under xdist, each process's own folder lies inside it."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if "PYTEST_XDIST_WORKER" in os.environ else own


@pytest.fixture(scope="session", params=RELEASES)
def release(request, releases_folder):
    return check_out(request.param, releases_folder)
