"""`step`, `step(atomic=True)` and `@task(atomic=True)`, on the test's own connection."""

from datetime import timedelta

import pytest
from django.contrib.auth.models import Group
from django.db import OperationalError, transaction

import jobs
from jobs import PermanentError, Snooze, current_job, task
from jobs.definition.tasks_api import InvalidTask
from jobs.models import Attempt, Job, Step
from jobs.store import steps
from jobs.testing import enqueued, run_jobs
from tests.jobs.steps.helpers import fail_first, row, run, value
from tests.jobs.steps.tasks import (
    SCRIPTS,
    double,
    play,
    play_atomically,
    play_once,
    write,
    written,
)


@task(max_attempts=2, expires=timedelta(hours=1), retry_on=OSError, backoff=lambda *_: timedelta(0))
def picky(number):
    return SCRIPTS[number](current_job())


def test_a_later_attempt_gets_the_recorded_value_without_a_call(start):
    calls, seen, flaky = [], [], fail_first(then="done")

    def work(job):
        seen.append(job.step("one", lambda: calls.append(1) or {1: (b"a", 2.5), "none": None}))
        seen.append(job.step("nothing", lambda: calls.append(2)))
        return job.step("two", flaky)

    result = start(work)
    run()
    assert (row(result).step_name, Attempt.objects.get().step_name) == ("two", "two")
    run()
    assert value(result) == "done"
    assert calls == [1, 2]
    assert seen == [{"1": ["a", 2.5], "none": None}, None] * 2


def test_resuming_reads_all_steps_in_one_query(start, django_assert_max_num_queries):
    def work(job):
        if job.attempt == 1:
            [job.step(f"{n}", int) for n in range(50)]
            raise OSError
        with django_assert_max_num_queries(1):
            return sum(job.step(f"{n}", lambda: 1) for n in range(50))

    result = start(work)
    run()
    run_jobs()
    assert value(result) == 0


def test_a_job_without_steps_does_not_read_them(start, monkeypatch):
    monkeypatch.delattr(steps, "read")
    result = start(lambda job: job.attempt)
    run_jobs()
    assert value(result) == 1


def test_a_step_that_raised_may_be_called_again_under_its_name(start):
    flaky = fail_first(2, then=7)

    def work(job):
        for _ in range(3):
            try:
                return job.step("call", flaky) + job.step("next", lambda: 1)
            except OSError:
                continue

    result = start(work)
    run_jobs()
    assert value(result) == 8


def test_steps_may_be_added_removed_and_reordered(start):
    def before(job):
        job.step("a", lambda: "old a"), job.step("b", lambda: "old b"), job.step("c", int)
        job.sleep("nap", timedelta(days=1))

    def after(job):
        job.sleep("nap", timedelta(days=365))
        return [job.step(name, lambda: "new") for name in ("added", "b", "a")]

    result = start(before)
    run_jobs()
    SCRIPTS[0] = after
    run_jobs(include_scheduled=True)
    assert value(result) == ["new", "old b", "old a"]


def test_each_new_step_starts_the_count_of_attempts_afresh(start):
    flaky = [fail_first() for _ in range(4)]

    def work(job):
        for number, function in enumerate(flaky):
            job.step(f"{number}", function)
        raise OSError("always")

    result = start(work, picky)
    while run():
        pass
    assert (row(result).state, row(result).attempt, Step.objects.count()) == ("failed", 6, 4)


def test_a_job_no_longer_expires_once_it_has_recorded_a_step(start):
    result = start(lambda job: job.sleep("nap", timedelta(days=1)), picky)
    assert row(result).expires_at
    run_jobs()
    assert row(result).expires_at is None


def test_retry_resumes_after_the_last_recorded_step(start):
    flaky = fail_first()
    result = start(lambda job: [job.step("a", lambda: write("a")), job.step("b", flaky)], play_once)
    run()
    assert jobs.retry(result)
    run_jobs()
    assert value(result) == ["a 1", None]


def test_retry_on_is_not_asked_about_an_error_of_the_record(start, monkeypatch):
    def fail(*args, **kwargs):
        raise OperationalError("The server has gone.")

    monkeypatch.setattr(steps, "record", fail)
    own, tasks = (
        start(lambda job: job.step("a", int), picky),
        start(lambda j: j.step("a", fail), picky),
    )
    run()
    assert (row(own).state, row(tasks).state) == ("available", "failed")


@pytest.mark.parametrize("error", [OSError(), Snooze(0)])
def test_an_atomic_step_that_raises_leaves_no_writes_jobs_or_hooks(start, error):
    hooks, errors = [], [error]

    def book():
        double.enqueue(1)
        transaction.on_commit(lambda: hooks.append(1))
        name = write("book")
        if errors:
            raise errors.pop()
        return name

    result = start(lambda job: job.step("book", book, atomic=True))
    run()
    assert (written(), enqueued(double), hooks) == ([], [], [])
    run_jobs()
    assert (value(result), Job.objects.count(), hooks) == ("book 1", 2, [1])


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("whole_task", [False, True])
def test_nothing_commits_once_the_claim_is_lost(start, whole_task):
    def work(job):
        Job.objects.update(claim=1)
        return write("late")

    if whole_task:
        start(work, play_atomically)
    else:
        start(lambda job: job.step("late", lambda: work(job), atomic=True))
    with pytest.MonkeyPatch.context() as patch:  # Or the job would be handed back for ever.
        patch.setattr("jobs.testing.finishing.finish", lambda *args: None)
        run_jobs()
    assert (written(), Step.objects.count(), Job.objects.get().result) == ([], 0, None)


@pytest.mark.django_db(transaction=True)
def test_a_hook_that_raises_does_not_undo_or_repeat_its_step(start):
    def book():
        transaction.on_commit(fail_first())
        return write("book")

    result = start(lambda job: job.step("book", book, atomic=True))
    run()
    assert row(result).error_type == "builtins.OSError"
    run_jobs()
    assert (value(result), written()) == ("book 1", ["book 1"])


def test_an_atomic_task_commits_all_or_nothing(start):
    flaky = fail_first()
    result = start(lambda job: [write("task"), flaky()], play_atomically)
    run()
    assert written() == []
    run_jobs()
    assert value(result) == ["task 1", None]


@pytest.mark.django_db(transaction=True)
def test_an_atomic_task_that_has_committed_completes_whatever_follows(start):
    def refuse():
        raise PermanentError("The hook has failed.")

    def work(job):
        transaction.on_commit(lambda: jobs.cancel(job.id))
        transaction.on_commit(refuse)
        return write("task")

    result = start(work, play_atomically)
    run()
    assert value(result) == "task 1"
    assert [error.exception_class for error in result.errors] == [PermanentError]


def test_an_atomic_task_is_rolled_back_if_its_result_cannot_be_stored(start):
    result = start(lambda job: {write("task")}, play_atomically)
    run()
    assert (row(result).state, written()) == ("failed", [])
    assert "rolled back" in row(result).error_message


def test_an_atomic_task_has_its_arguments_checked_like_any_other(db):
    with pytest.raises(TypeError, match="cannot be called with these arguments"):
        play_atomically.enqueue(1, 2)


async def coroutine_function():
    pass


def test_atomic_is_refused_where_it_cannot_work():
    with pytest.raises(InvalidTask, match=r"astep\(name, function, atomic=True\)"):
        task(atomic=True)(coroutine_function)
    with pytest.raises(InvalidTask, match="atomic must be True or False"):
        task(atomic="yes")(written)


def test_a_job_that_is_cancelled_stops_at_its_next_new_step(start):
    def work(job):
        job.step("first", lambda: jobs.cancel(job.id))
        job.step("second", lambda: write("second"))

    result = start(work, play)
    run_jobs()
    assert (row(result).state, written()) == ("cancelled", [])


def test_an_error_of_the_database_in_a_test_does_not_undo_earlier_steps(start):
    def work(job):
        job.step("plain", lambda: write("plain"))
        job.step("atomic", lambda: write("atomic"), atomic=True)
        job.step("clash", lambda: Group.objects.create(name="plain 1"))

    result = start(work)
    run()
    assert row(result).error_type == "django.db.utils.IntegrityError"
    assert (written(), Step.objects.count()) == (["atomic 1", "plain 1"], 2)


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("is_written", [False, True])
def test_a_step_whose_connection_broke_is_recorded_and_not_repeated(start, monkeypatch, is_written):
    record, calls, runs = steps.record, [], []

    def break_connection_once(db, *args, **kwargs):
        monkeypatch.setattr(steps, "record", record)
        if is_written:
            record(db, *args, **kwargs)
        db.query("SELECT pg_terminate_backend(pg_backend_pid())")

    monkeypatch.setattr(steps, "record", break_connection_once)
    result = start(lambda job: runs.append(1) or job.step("a", lambda: calls.append(1)), play_once)
    run_jobs()
    run_jobs()
    assert (row(result).state, row(result).attempt) == ("completed", 1)
    assert (len(calls), len(runs)) == (1, 2)
