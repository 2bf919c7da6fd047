"""The short soak. docs/guarantees.md has the command for the long one."""

import json
import sys

import pytest

from tests.faults.soak.plan import FAULTS, MAX_RUNNING, STARTS_A_SECOND
from tests.support.process import Process
from tests.support.workers import ROOT


@pytest.fixture
def soak(tmp_path):
    """Gives the exit code, the figures, and the breaches."""

    def soak(*flags):
        process = Process(
            [sys.executable, "-u", "-m", "tests.faults.soak", f"--folder={tmp_path}", *flags],
            tmp_path / "soak.log",
            cwd=ROOT,
        )
        try:
            code = process.wait(400)
        finally:
            process.kill()
        assert process.output.startswith("{"), process.output
        figures, end = json.JSONDecoder().raw_decode(process.output)
        return code, figures, process.output[end:]

    return soak


@pytest.mark.timeout(450)
def test_nothing_is_lost_under_every_kind_of_fault(soak):
    code, figures, breaches = soak()
    assert (code, figures["breaches"]) == (0, 0), breaches
    assert figures["committed"] == sum(figures["final states"].values()) == 2000
    assert figures["rolled back"] and figures["repeated runs"] and figures["jobs of failure hooks"]
    assert figures["faults"].keys() == set(FAULTS)
    # The checks prove nothing unless the limits were reached, edits merged and schedules ticked.
    assert figures["most runs of a key at once"] == MAX_RUNNING
    assert figures["most starts of a key in a second"] == STARTS_A_SECOND
    assert figures["edits"] > figures["debounced jobs"] > 0
    assert figures["ticks"] > figures["daily schedules"] > 0


@pytest.mark.timeout(450)
def test_the_soak_fails_when_the_fence_is_taken_out(soak):
    code, _, breaches = soak(
        "--settings=tests.faults.settings.unfenced", "--only=delay", "--faults=1", "--jobs=500"
    )
    assert code == 1
    assert "reached a final state 2 times" in breaches or "did not return" in breaches
