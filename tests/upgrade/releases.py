"""The releases that today's code must stay compatible with, taken from git's history."""

import fcntl
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.site import ROOT

# Oldest first. Every test that takes the `release` fixture runs once for each entry.
RELEASES = {
    "0.1.0": "24f42b23603368daa89b604cd7298b94332eb39d",
}


@dataclass(frozen=True)
class Version:
    """One version of the project, and the folder that holds its files."""

    name: str
    root: Path


TODAY = Version("today", ROOT)


def check_out(name, folder, repository=ROOT):
    """Extract a release into `folder`, unless another test process has already done so."""
    root = folder.resolve() / f"release-{name}"
    with (folder / "releases.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not root.exists():
            archive = _archive(name, repository)
            draft = tempfile.mkdtemp(dir=folder)
            subprocess.run(["tar", "-xf", "-", "-C", draft], input=archive, check=True)
            os.rename(draft, root)
    return Version(name, root)


def _archive(name, repository):
    """The release as a tar file. Without its commit the test is skipped, or in CI fails."""
    command = ["git", "-C", repository, "archive", RELEASES[name]]
    try:
        return subprocess.run(command, capture_output=True, check=True).stdout
    except subprocess.CalledProcessError as error:
        cause = error.stderr.decode(errors="replace").strip()
    except FileNotFoundError:
        cause = "git is not installed"
    stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    stop(
        f"Release {name} cannot be read from git's history ({cause}). The upgrade tests need a "
        "full clone; in a shallow one, run `git fetch --unshallow`."
    )
