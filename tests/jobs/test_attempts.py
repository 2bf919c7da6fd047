"""Every way in which an attempt can end, in a real worker."""

from datetime import timedelta

import pytest

from jobs.models import Attempt, Job
from tests.project import tasks


def row(result):
    return Job.objects.get(id=result.id)


def endings(result):
    return list(Attempt.objects.filter(job=result.id).order_by("number").values_list("ending"))


@pytest.mark.parametrize("flags", [[], ["--concurrency=4", "--processes=1"]])
def test_plain_async_and_context_tasks_complete(workers, flags):
    plain = tasks.echo.enqueue(1, "two", three=[3.0])
    coroutine = tasks.echo_async.enqueue({"b": 1e20, "a": None})
    context = tasks.with_context.enqueue("x")
    workers.burst(*flags)
    for result in (plain, coroutine, context):
        result.refresh()
        assert (result.status, result.attempts, result.errors) == ("SUCCESSFUL", 1, [])
        assert result.enqueued_at <= result.started_at <= result.finished_at
    assert plain.return_value == [[1, "two"], {"three": [3.0]}]
    assert repr(coroutine.return_value) == "{'b': 1e+20, 'a': None}"
    assert context.return_value == [1, context.id, "RUNNING", "x"]


def test_errors_are_retried_given_up_or_snoozed_as_the_task_says(workers):
    third_time = tasks.fail_until.enqueue(3)
    never = tasks.fail_until.enqueue(4)
    permanent = tasks.give_up.enqueue()
    exited = tasks.call_exit.enqueue()
    snoozed = tasks.snooze.enqueue(3600)
    unstorable = [tasks.unstorable.enqueue(kind) for kind in ("nan", "object", "huge")]
    worker = workers.burst()

    third_time.refresh()
    assert (third_time.return_value, third_time.attempts) == (3, 3)
    assert [error.exception_class for error in third_time.errors] == [ValueError] * 2
    assert "in fail_until" in third_time.errors[0].traceback
    assert (row(never).state, row(never).attempt, row(never).failures) == ("failed", 3, 3)
    assert (row(permanent).state, row(permanent).attempt) == ("failed", 1)
    assert row(permanent).error_message == "no such address"
    assert row(permanent).error_place.startswith("tests.project.tasks:")
    assert (row(exited).state, row(exited).error_type) == ("failed", "builtins.SystemExit")
    assert (row(snoozed).state, row(snoozed).attempt, endings(snoozed)) == ("scheduled", 0, [])
    assert row(snoozed).run_at - row(snoozed).attempted_at >= timedelta(hours=1)
    for result, cause in zip(unstorable, ["NaN", "object", "1 MiB"], strict=True):
        assert (row(result).state, row(result).attempt) == ("failed", 1)
        assert cause in row(result).error_message
    assert len({note["pid"] for note in workers.notes()}) == 1, "the slot lived through it all"
    assert "died" not in worker.output


def test_the_nth_failure_waits_n_to_the_fourth_seconds(workers):
    results = {n: tasks.fail.enqueue() for n in (2, 3, 24, 25)}
    for n, result in results.items():
        Job.objects.filter(id=result.id).update(failures=n - 1)
    workers.burst()
    assert row(results.pop(25)).state == "failed"
    for n, result in results.items():
        waits = row(result).run_at - Attempt.objects.get(job=result.id).finished_at
        assert row(result).state == "retryable"
        assert 0.9 * n**4 <= waits.total_seconds() <= 1.1 * n**4


def test_a_retry_comes_due_by_itself(workers):
    result = tasks.fail.enqueue()
    workers.start(SCHEDULER_INTERVAL=600, POLL_INTERVAL=600)
    assert workers.wait_for_start(result, times=2)["attempt"] == 2


def test_an_unknown_task_is_retried_and_a_former_name_runs_the_task(workers):
    unknown, not_a_task, former = (tasks.renamed.enqueue() for _ in range(3))
    Job.objects.filter(id=unknown.id).update(task="newer.release.task", failures=1)
    Job.objects.filter(id=not_a_task.id).update(task="os.abort", failures=1)
    Job.objects.filter(id=former.id).update(task="tests.project.old_home.renamed")
    workers.burst()
    for result in (unknown, not_a_task):
        assert row(result).state == "retryable"
        assert row(result).error_type == "jobs.exceptions.UnknownTask"
    assert tasks.renamed.get_result(former.id).return_value == "found"


def test_a_job_that_kills_its_own_process_runs_twice_and_fails(workers):
    result, after = tasks.segfault.enqueue(), tasks.echo.enqueue()
    workers.burst()
    assert (row(result).state, row(result).failures) == ("failed", 0)
    assert "abandoned-retry limit" in row(result).error_message
    assert endings(result) == [("abandoned",)] * 2
    assert row(after).state == "completed"


def test_a_job_that_kills_a_shared_process_takes_its_neighbour_down_only_once(workers):
    neighbour = tasks.gated.enqueue()
    workers.start("--concurrency=3", "--processes=1")
    workers.wait_for_start(neighbour)
    killer = tasks.segfault.enqueue()
    workers.wait_for_start(neighbour, times=2)
    workers.open()
    workers.wait_for_state(killer, "failed")
    assert endings(killer) == [("interrupted",), ("abandoned",), ("abandoned",)]
    job = workers.wait_for_state(neighbour, "completed")
    assert (job.attempt, job.failures, job.abandons) == (2, 0, 0)


def test_a_timeout_unwinds_the_task_and_counts(workers):
    results = [tasks.overrun.enqueue(how) for how in ("sleep", "python", "sql")]
    results.append(tasks.overrun_async.enqueue())
    after = tasks.echo.enqueue()
    worker = workers.burst()
    for result in results:
        assert (row(result).state, row(result).failures) == ("failed", 1)
        assert endings(result) == [("timed_out",)]
        assert workers.notes("end", result), "its finally block ran"
        assert "in overrun" in Attempt.objects.get(job=result.id).traceback
    assert row(after).state == "completed"
    assert "killed" not in worker.output
    with pytest.raises(Exception, match="does not exist"):
        list(Job.objects.raw("SELECT 1 AS id FROM half_done"))


def test_a_timeout_in_a_shared_process_costs_the_neighbour_no_attempt(workers):
    neighbour = tasks.gated.enqueue()
    workers.start("--concurrency=2", "--processes=1")
    workers.wait_for_start(neighbour)
    looping = tasks.overrun.enqueue("python")
    workers.wait_for_state(looping, "failed")
    assert (row(neighbour).state, row(neighbour).attempt) == ("running", 1)

    sleeping = tasks.overrun.enqueue("sleep")  # on a thread, only the kill ends that
    workers.wait_for_state(sleeping, "failed")
    workers.open()
    job = workers.wait_for_state(neighbour, "completed")
    assert endings(sleeping) == [("timed_out",)]
    assert (endings(neighbour), job.failures, job.abandons) == ([("interrupted",)], 0, 0)


def test_the_timeout_option_applies_to_tasks_without_their_own(workers):
    result = tasks.sleep.enqueue(600)
    workers.burst(TIMEOUT=0.2, MAX_ATTEMPTS=1)
    assert row(result).error_message == "The job was stopped after its timeout of 0.2 s."


def test_progress_shows_from_inside_a_transaction_and_the_last_report_stays(workers):
    result = tasks.report_progress.enqueue()
    workers.start()
    workers.wait_until(lambda: row(result).progress == '{"done":1,"total":4,"message":"first"}')
    workers.open()
    assert '"last"' in workers.wait_for_state(result, "completed").progress


def test_a_suspect_that_times_out_alone_stays_a_suspect(workers):
    result = tasks.sleep.enqueue(600)
    Job.objects.update(suspect=True, failures=5)
    workers.burst("--concurrency=2", "--processes=1", TIMEOUT=0.2)
    assert (row(result).state, row(result).suspect) == ("retryable", True)
