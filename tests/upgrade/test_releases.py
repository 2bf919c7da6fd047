"""The upgrade tests run the code that they say they run, or they say why they cannot."""

import pytest

from tests.upgrade.deployment import APPS, Deployment
from tests.upgrade.releases import RELEASES, TODAY, check_out


def test_a_process_that_imports_another_versions_code_does_not_start(release, cluster, tmp_path):
    deployment = Deployment(release, tmp_path, cluster.url())
    refused = deployment.run("check", PYTHONPATH=f"{TODAY.root}:{APPS}")
    assert refused.returncode != 0
    assert f"is not the code in {release.root}" in refused.stderr


@pytest.mark.parametrize(
    ("ci", "outcome"), [("true", pytest.fail.Exception), ("", pytest.skip.Exception)]
)
def test_missing_history_fails_in_ci_and_skips_elsewhere(ci, outcome, monkeypatch, tmp_path):
    monkeypatch.setenv("CI", ci)
    with pytest.raises((pytest.fail.Exception, pytest.skip.Exception), match="full clone") as stop:
        check_out(next(iter(RELEASES)), tmp_path, repository=tmp_path / "no-repository")
    assert stop.type is outcome
