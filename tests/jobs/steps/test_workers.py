"""Steps under real workers. tests/faults has the frozen workers and the lost replies."""

import signal

import pytest
from django.db import transaction

import jobs
from jobs import send_event
from jobs.models import Attempt, Job
from tests.jobs.steps import tasks
from tests.jobs.steps.helpers import row, value
from tests.jobs.steps.tasks import written

# With these, only a notification or a reminder can get a job going in time.
SLOW_PASSES = {"SCHEDULER_INTERVAL": 3600, "RESCUER_INTERVAL": 3600}


def test_one_slot_runs_a_parent_its_children_and_an_async_job(workers):
    family, waiter = tasks.family.enqueue(3), tasks.do_all_async.enqueue()
    worker = workers.start("--concurrency=1", **SLOW_PASSES)
    workers.wait_for_state(family, "completed")
    workers.wait_until(lambda: row(waiter).step_name == "news")
    send_event(waiter, "news", "hello")
    workers.wait_for_state(waiter, "completed")
    assert (value(family), value(waiter)) == (15, ["async 1", 1, 8, "hello"])
    assert not Attempt.objects.exists()
    assert "outcome=suspended state=waiting" in worker.output


def test_a_sleep_and_a_timeout_end_by_themselves_and_not_early(workers):
    sleeper, waiter = tasks.nap.enqueue(1), tasks.listen.enqueue(1)
    workers.start(**SLOW_PASSES)
    workers.wait_for_state(sleeper, "completed")
    failed = workers.wait_for_state(waiter, "failed")
    assert workers.notes("awake")[0]["at"] - workers.notes("start")[0]["at"] >= 1
    assert (failed.finished_at - failed.started_at).total_seconds() >= 1
    assert failed.error_type == "jobs.exceptions.EventTimeout"


def test_an_event_that_commits_after_the_job_has_gone_to_wait_wakes_it(workers):
    result = tasks.listen.enqueue()
    with transaction.atomic():
        assert send_event(result, "news", "late")
        workers.start(**SLOW_PASSES)
        workers.wait_for_state(result, "waiting")
    workers.wait_for_state(result, "completed")
    assert value(result) == "late"


def test_each_step_commits_once_however_often_its_process_is_killed(workers):
    result = tasks.crash_at_every_point.enqueue(3)
    workers.start("--concurrency=1", MAX_AUTO_RETRIES=2)
    job = workers.wait_for_state(result, "completed", timeout=120)
    assert value(result) == written() == ["step0 1", "step1 1", "step2 1"]
    assert job.attempt == 7


def test_an_atomic_task_that_dies_after_its_commit_completes_without_another_run(workers):
    result = tasks.commit_and_die.enqueue()
    workers.start(MAX_AUTO_RETRIES=0)
    job = workers.wait_for_state(result, "completed")
    assert (value(result), written(), job.attempt) == ("task 1", ["task 1"], 1)


def test_the_supervisor_too_counts_attempts_afresh_after_a_step(workers):
    result = tasks.overrun_after_each_step.enqueue(2)
    workers.start("--concurrency=1")
    workers.wait_until(lambda: row(result).finished_at)
    assert row(result).state == "completed"
    assert [each.ending for each in Attempt.objects.all()] == ["timed_out"] * 2


def test_a_shutdown_hands_the_job_back_at_its_next_step(workers):
    result = tasks.two_steps.enqueue()
    worker = workers.start(DRAIN_TIMEOUT=120)
    workers.wait_for_start(result)
    worker.signal(signal.SIGTERM)
    assert worker.wait() == 0
    assert (row(result).state, row(result).attempt, workers.notes("second")) == ("available", 0, [])
    workers.burst()
    assert [note["event"] for note in workers.notes()] == ["start", "second"]
    assert (row(result).state, Attempt.objects.count()) == ("completed", 0)


@pytest.mark.parametrize("task", [tasks.atomic_step_at_gate, tasks.atomic_task_at_gate])
def test_a_cancel_does_not_wait_for_an_atomic_step_and_rolls_it_back(workers, task):
    result = task.enqueue()
    workers.start("--concurrency=1")
    workers.wait_for_start(result)
    assert jobs.cancel(result)
    workers.wait_for_state(result, "cancelled")
    assert written() == []


def test_progress_does_not_fail_a_step_under_repeatable_read(workers):
    result = tasks.report_progress_in_snapshot.enqueue()
    workers.start()
    workers.wait_until(Job.objects.filter(progress__isnull=False).exists)
    workers.open()
    workers.wait_until(lambda: row(result).finished_at)
    assert (value(result), len(workers.notes("start"))) == ("snapshot 1", 2)


def test_a_waiting_job_holds_no_place_under_its_limit(workers):
    first, second = tasks.listen_alone.enqueue(), tasks.listen_alone.enqueue()
    workers.start(**SLOW_PASSES)
    workers.wait_until(Job.objects.filter(id=second.id, blocked=True).exists)
    for result in (second, first):
        send_event(result, "news")
        workers.wait_for_state(result, "completed")
