"""The short soak. docs/guarantees.md has the command for the long one."""

import json
import re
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
    # Nor unless jobs waited in every way, and events came at each of the three moments.
    assert figures["transfers"] > figures["transfers of tasks with atomic=True"] > 0
    assert figures["sleeps"] and figures["children"] and figures["events refused"]
    assert figures["waits for events"] > figures["waits that timed out"] > 0
    assert len(figures["events accepted, by when they were sent"]) == 3


@pytest.mark.timeout(450)
def test_the_soak_fails_when_the_fence_is_taken_out(soak):
    """The settings take the claim token out of outcomes, steps and tasks with atomic=True. They
    also keep the constraint jobs_step_unique from raising, and the rescuer from ending lost
    transactions, since either would still save a step.

    With this seed, the step is delayed at its first statement. One that is delayed at its commit
    has its job locked, so without the rescuer no second attempt begins.
    """
    settings = "--settings=tests.faults.settings.unfenced"
    code, figures, breaches = soak(
        settings, "--only", "delay", "delay_step", "--faults=2", "--jobs=500", "--seed=6"
    )
    assert code == 1
    paid_twice = set(re.findall(r"of job (\S+) was made 2 times", breaches))
    assert paid_twice and figures["transfers made twice"] and "has a balance of" in breaches
    ended_twice = set(re.findall(r"Job (\S+) (?:reached a final state 2|has a result)", breaches))
    assert ended_twice - paid_twice, "a late step writes to its finished job too"
