"""The phases of stopping one job, and what becomes of jobs whose process ends."""

import pytest

from jobs.worker import protocol
from jobs.worker.supervisor.stopping import JobStop, StopPhase
from tests.jobs.supervisor.rows import job_row


def summary(outcome):
    return outcome["ending"], outcome["state"], outcome["suspect"]


def cancel(stage, id):
    for runner, job in stage.pool.running_jobs():
        if job.row.id == id:
            runner.cancel(job)


def test_a_job_that_is_only_asked_is_never_thrown_at_or_killed():
    stop = JobStop()
    assert stop.ask("shutdown")
    assert (stop.advance(1e9), stop.needs_kill(1e9), stop.phase) == (False, False, StopPhase.ASKED)


@pytest.mark.parametrize(
    ("reason", "throw_after"), [("timeout", 0.25), ("cancel", 1), ("shutdown", 0), ("lost", 0)]
)
def test_a_forced_job_gets_one_exception_and_is_killed_after_five_seconds(reason, throw_after):
    stop = JobStop()
    assert stop.force(reason, now=100)
    assert not stop.advance(100 + throw_after - 0.01)
    assert stop.advance(100 + throw_after)
    assert (stop.phase, stop.advance(104)) == (StopPhase.THROWN, False)
    assert (stop.needs_kill(104.9), stop.needs_kill(105)) == (False, True)


def test_a_second_reason_can_hasten_the_kill_but_does_not_replace_the_first():
    stop = JobStop()
    stop.force("timeout", now=0)
    assert not stop.force("lost", now=4)
    assert (stop.reason, stop.lost, stop.needs_kill(5)) == ("timeout", True, True)
    assert not stop.force("shutdown", now=1, kill_after=1)
    assert stop.needs_kill(2)


def test_a_cancel_is_remembered_when_a_shutdown_follows_it():
    stop = JobStop()
    stop.ask("cancel")
    stop.force("shutdown", now=0)
    assert (stop.reason, stop.cancelled) == ("shutdown", True)


def test_a_timeout_follows_the_policy_that_the_runner_has_sent(stage):
    process = stage.start(timeout=1000)
    stage.pool.run([job_row()])
    process.say(protocol.TaskPolicy(job_row().task, timeout=10, max_attempts=1))
    stage.at(9.9)
    assert process.stops == []
    stage.at(10), stage.at(10.25)
    assert process.stops == [("job", "timeout", False), ("job", "timeout", True)]
    stage.at(15)
    assert summary(stage.ended["job"]) == ("timed_out", "failed", False)


def test_a_cancel_is_forced_in_a_process_of_the_jobs_own(stage):
    stage.start()
    stage.pool.run([job_row()])
    cancel(stage, "job")
    stage.at(5)
    assert summary(stage.ended["job"]) == ("cancelled", "cancelled", False)


def test_a_cancel_never_kills_a_shared_process(stage):
    process = stage.start(slots=2)
    stage.pool.run([job_row()])
    cancel(stage, "job"), cancel(stage, "job")
    stage.at(1000)
    assert (process.stops, process.killed) == ([("job", "cancel", False)], False)


def test_a_runner_takes_no_job_while_a_stop_may_still_end_in_a_kill(stage):
    process = stage.start(slots=3, timeout=10)
    stage.pool.run([job_row()])
    stage.at(10)
    assert stage.pool.free_slots == 0
    process.complete("job")
    assert stage.pool.free_slots == 3


def test_a_kill_for_one_jobs_timeout_makes_only_that_job_a_suspect(stage):
    stage.start(slots=2, timeout=10)
    stage.pool.run([job_row("stuck")])
    stage.at(9)
    stage.pool.run([job_row("beside")])
    stage.at(10), stage.at(15)
    assert summary(stage.ended["stuck"]) == ("timed_out", "retryable", True)
    assert summary(stage.ended["beside"]) == ("interrupted", "available", False)


@pytest.mark.parametrize(("slots", "ending"), [(1, "abandoned"), (2, "interrupted")])
def test_a_crash_is_charged_only_to_a_job_that_had_the_process_to_itself(stage, slots, ending):
    process = stage.start(slots=slots)
    stage.pool.run([job_row()])
    process.exit = "signal 11"
    stage.at(1)
    assert summary(stage.ended["job"]) == (ending, "available", True)
