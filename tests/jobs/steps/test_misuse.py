"""Each misuse fails its job at once, and says what to write instead."""

import asyncio
from contextlib import contextmanager, suppress

import pytest
from django.db import connection, transaction

from jobs import Middleware, PermanentError, join, prepare
from jobs.attempt.steps import journal
from jobs.models import Job, Step
from jobs.testing import run_jobs
from tests.jobs.steps.helpers import fail_first, row, run, value
from tests.jobs.steps.tasks import aplay, double, play_atomically, write, written

CALLS = {
    "step": lambda job, name: job.step(name, int),
    "atomic step": lambda job, name: job.step(name, int, atomic=True),
    "sleep": lambda job, name: job.sleep(name, 0),
    "wait_for_jobs": lambda job, name: job.wait_for_jobs(name, []),
    "wait_for_event": lambda job, name: wait_briefly(job, name),
}
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


def wait_briefly(job, name):
    with suppress(PermanentError):
        job.wait_for_event(name, 0)


def refusal(result):
    run()
    job = row(result)
    assert (job.state, job.attempt, job.error_type) == ("failed", 1, "jobs.exceptions.InvalidStep")
    return job.error_message


@each_call
def test_a_name_used_twice(start, call):
    assert "a name of its own" in refusal(start(lambda job: [call(job, "x"), call(job, "x")]))


def test_only_events_have_names_of_their_own(start):
    allowed = start(lambda job: [job.step("x", lambda: 1), wait_briefly(job, "x")])
    assert "used twice" in refusal(start(lambda job: [job.step("x", int), job.sleep("x", 0)]))
    assert value(allowed) == [1, None]


@each_call
def test_a_call_inside_a_step(start, call):
    result = start(lambda job: job.step("outer", lambda: call(job, "inner")))
    assert "'inner' was called inside the step 'outer'" in refusal(result)
    assert not Step.objects.exists()


@each_call
def test_a_call_inside_an_atomic_task(start, call):
    result = start(lambda job: [write("task"), call(job, "inner")], play_atomically)
    assert "Take atomic=True off the task" in refusal(result)
    assert written() == []


@each_call
def test_a_call_inside_a_transaction(start, call):
    result = start(transaction.atomic(lambda job: call(job, "x")))
    assert "outside of the atomic block" in refusal(result)


@pytest.mark.django_db(transaction=True)
def test_a_call_after_the_tasks_own_begin(start):
    def work(job):
        connection.cursor().execute("BEGIN")
        try:
            job.step("x", int)
        finally:
            connection.cursor().execute("ROLLBACK")

    assert "open transaction" in refusal(start(work))


class Transactional(Middleware):
    @contextmanager
    def around_attempt(self, job):
        with transaction.atomic():
            yield


def test_a_call_inside_a_middlewares_transaction(start, use_middleware):
    use_middleware(Transactional)
    assert "of a middleware" in refusal(start(lambda job: job.step("x", int)))


@each_call
def test_going_on_after_a_steps_error(start, call):
    def work(job):
        with suppress(OSError):
            job.step("charge", fail_first())
        call(job, "refund")

    result = start(work)
    assert "Catch it inside the step's function" in refusal(result)
    result.refresh()
    assert "OSError: not yet" in result.errors[0].traceback
    assert row(result).error_place.startswith(__name__)


@pytest.mark.parametrize(
    ("work", "complaint"),
    [
        (lambda job: job.step("x", lambda: "a" * 2**20), "larger than 1 MiB"),
        (lambda job: job.step("x", lambda: {"a": {1}}), "value['a'] is of type set"),
        (lambda job: job.step("x", 42), "lambda: work()"),
        (lambda job: job.step("x", lambda: asyncio.sleep(0)), "await job.astep"),
        (lambda job: job.step(7, int), "must be a string"),
        (lambda job: job.step(" ", int), "must not be empty"),
        (lambda job: job.step("a\0", int), "NUL"),
        (lambda job: job.step("a" * 256, int), "at most 255"),
        (lambda job: job.sleep("x", "1h"), "must be a timedelta"),
        (lambda job: job.wait_for_event("x", float("nan")), "The timeout of 'x'"),
        (lambda job: job.wait_for_jobs("x", prepare(double, 1)), "[prepare(task, ...)]"),
        (lambda job: job.wait_for_jobs("x", [double]), "[prepare(task, ...)]"),
    ],
)
def test_a_bad_argument_or_value(start, work, complaint):
    assert complaint in refusal(start(work))
    assert not Step.objects.exists()


def test_an_atomic_step_is_rolled_back_if_its_value_cannot_be_stored(start):
    refusal(start(lambda job: job.step("x", lambda: {write("x")}, atomic=True)))
    assert written() == []


def test_too_many_steps(start, monkeypatch):
    monkeypatch.setattr(journal, "MOST_STEPS", 5)
    result = start(lambda job: [job.step(f"{n}", lambda: write("x")) for n in range(9)])
    assert "'5' is one more than the 5 steps" in refusal(result)
    assert len(written()) == 5


def test_more_than_32_mib_of_values_counting_earlier_attempts(start):
    def work(job):
        for number in range(40):
            job.step(f"{number}", lambda: "é" * (2**19 - 1))
            if number == 20:
                job.sleep("nap", 60)

    result = start(work)
    run(include_scheduled=True)
    assert "With '32', the values" in refusal(result)


@pytest.mark.parametrize("caught", [Exception, BaseException])
def test_catching_a_refusal_does_not_save_the_job(start, caught):
    def work(job):
        for name in ("x", "x", "y"):
            with suppress(caught):
                job.step(name, lambda: write("step"))

    assert "used twice" in refusal(start(work))
    assert written() == ["step 1"]


def test_run_jobs_raises_a_refusal_as_a_permanent_error(start):
    start(lambda job: job.step("x", None))
    with pytest.raises(PermanentError, match="needs a function"):
        run_jobs()


def test_a_plain_call_in_an_async_task(start):
    async def work(job):
        job.step("x", lambda: write("x"))

    assert "Await astep" in refusal(start(work, aplay))


@pytest.mark.parametrize("atomic", [False, True])
def test_two_async_steps_at_once(start, atomic):
    async def work(job):
        async with asyncio.TaskGroup() as group:
            for name in "ab":
                group.create_task(job.astep(name, int, atomic=atomic))

    assert "For work in parallel, use wait_for_jobs" in refusal(start(work, aplay))


def test_join_in_a_job_points_to_wait_for_jobs(start):
    start(lambda job: join(double.enqueue(1), 1))
    run()
    assert "wait_for_jobs" in Job.objects.get(task__endswith="play").error_message
