from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest
from django.db.models.functions import Now
from django.utils import timezone

import jobs
from jobs import EventTimeout, Middleware, control, send_event
from jobs.models import Attempt, Job, Step
from jobs.testing import run_jobs
from tests.jobs.steps.helpers import fail_first, row, run, value
from tests.jobs.steps.tasks import do_all_async, listen, nap, play_once, write, written

DAY = 86_400


def test_a_sleep_is_no_attempt_and_keeps_its_time(db):
    result = nap.enqueue(DAY)
    run_jobs()
    job, due_at = row(result), Step.objects.get().due_at
    assert (job.state, job.attempt, job.failures, job.run_at) == ("scheduled", 0, 0, due_at)
    assert abs(due_at - timezone.now() - timedelta(days=1)) < timedelta(minutes=1)
    Job.objects.update(state="available", run_at=Now())  # As an older release's admin would.
    run_jobs()
    assert (row(result).state, row(result).run_at) == ("scheduled", due_at)
    assert [each.status for each in run_jobs(include_scheduled=True)] == ["SUCCESSFUL"]
    assert (row(result).attempt, Attempt.objects.count()) == (1, 0)


@pytest.mark.parametrize(
    ("until", "run_at"),
    [
        (datetime(2100, 1, 2, tzinfo=UTC), datetime(2100, 1, 2, tzinfo=UTC)),
        (datetime.fromisoformat("2100-01-02"), datetime(2100, 1, 2, tzinfo=UTC)),
        (datetime.max.replace(tzinfo=UTC), datetime(9999, 12, 28, tzinfo=UTC)),
    ],
)
def test_a_job_sleeps_until_a_time(start, until, run_at):
    result = start(lambda job: job.sleep("nap", until))
    run_jobs()
    assert row(result).run_at == run_at


@pytest.mark.parametrize("until", [0, timedelta(days=-1), datetime(2001, 1, 1, tzinfo=UTC)])
def test_a_sleep_whose_time_has_passed_keeps_the_slot(start, until):
    runs = []
    result = start(lambda job: runs.append(1) or job.sleep("nap", until))
    run_jobs()
    assert (row(result).state, runs) == ("completed", [1])


def test_without_use_tz_a_time_is_read_in_the_default_zone(start, settings):
    settings.USE_TZ = False
    with timezone.override("Asia/Tokyo"):
        later = timezone.now() + timedelta(hours=1)
        sleeper = start(lambda job: job.sleep("nap", later))
        deferred = nap.using(run_after=later).enqueue(0)
        run_jobs()
    assert row(sleeper).run_at == row(deferred).run_at == later


def test_only_a_retry_of_that_one_job_ends_its_sleep(start):
    result = start(lambda job: [job.sleep("first", DAY), job.sleep("second", DAY)])
    run_jobs()
    assert control.retry_many([result.id]) == []
    assert jobs.retry(result)
    run_jobs()
    assert (row(result).state, row(result).step_name) == ("scheduled", "second")


def test_undoing_a_cancel_does_not_end_a_sleep(db):
    result = nap.enqueue(DAY)
    run_jobs()
    assert jobs.cancel(result)
    assert jobs.retry(result)
    run_jobs()
    assert row(result).state == "scheduled"


def test_except_exception_does_not_catch_a_wait_and_finally_runs(start):
    seen = []

    def work(job):
        try:
            job.sleep("nap", DAY)
        except Exception:
            seen.append("except")
        finally:
            seen.append("finally")

    result = start(work)
    run_jobs()
    assert (seen, row(result).state) == (["finally"], "scheduled")


def test_a_task_that_swallows_its_wait_runs_no_step_and_still_waits(start):
    def work(job):
        with suppress(BaseException):
            job.wait_for_event("news")
        with suppress(BaseException):
            job.step("too early", lambda: write("early"))
        return "done"

    result = start(work)
    run_jobs()
    assert (row(result).state, written()) == ("waiting", [])


def test_an_error_on_the_way_out_is_a_failure(start):
    def work(job):
        try:
            job.sleep("nap", DAY)
        finally:
            raise OSError("The clean-up has failed.")

    result = start(work, play_once)
    run()
    assert row(result).state == "failed"


class Watcher(Middleware):
    seen = ()

    @contextmanager
    def around_attempt(self, job):
        Watcher.seen += ("enter",)
        yield
        Watcher.seen += ("leave",)


def test_middleware_surrounds_each_resumption_and_is_left_normally(db, use_middleware, monkeypatch):
    use_middleware(Watcher)
    monkeypatch.setattr(Watcher, "seen", ())
    nap.enqueue(DAY)
    run_jobs(include_scheduled=True)
    assert Watcher.seen == ("enter", "leave") * 2


@pytest.mark.parametrize("payload", [None, False, {"stars": [5]}])
@pytest.mark.parametrize("is_early", [False, True])
def test_an_event_may_come_before_or_after_the_wait(db, payload, is_early):
    result = listen.enqueue()
    if not is_early:
        run_jobs(include_scheduled=True, expire_waits=True)
        assert (row(result).state, row(result).attempt) == ("waiting", 0)
    assert send_event(result, "news", payload)
    assert not send_event(f" {result.id.upper()}\n", "news", "second")
    assert row(result).state == "available"
    run_jobs()
    assert value(result) == payload


def test_an_event_stands_in_for_no_step_and_for_no_other_event(start):
    result = start(lambda job: [job.step("a", lambda: "step"), job.wait_for_event("b")])
    assert send_event(result, "a", "event")
    run_jobs()
    assert send_event(result, "c")
    assert not jobs.retry(result)
    assert run_jobs() == []
    assert send_event(result, "b", "event")
    run_jobs()
    assert value(result) == ["step", "event"]


def test_a_timeout_is_recorded_and_may_be_caught(start):
    def work(job):
        try:
            return job.wait_for_event("news", timedelta(days=30))
        except EventTimeout:
            assert not send_event(job.id, "news")
            job.sleep("nap", DAY)
            return job.step("remind", lambda: "reminded")

    result = start(work)
    run_jobs(include_scheduled=True)
    assert row(result).state == "waiting"
    run_jobs(include_scheduled=True, expire_waits=True)
    assert value(result) == "reminded"


def test_an_event_is_refused_once_its_time_is_up_even_if_the_job_has_not_noticed(db):
    result = listen.enqueue(DAY)
    run_jobs()
    Step.objects.update(due_at=Now())
    assert not send_event(result, "news")
    with pytest.raises(EventTimeout, match="'news' was not sent in time"):
        run_jobs()
    assert row(result).state == "failed"


def test_a_job_that_has_completed_or_is_gone_takes_no_event(start):
    result = start(lambda job: None)
    run_jobs()
    assert [send_event(job, "news") for job in (result, uuid4(), "no id")] == [False] * 3
    assert not Step.objects.exists()


@pytest.mark.parametrize("is_cancelled", [False, True])
def test_a_failed_or_cancelled_job_keeps_an_event_for_its_retry(start, is_cancelled):
    flaky = fail_first(not is_cancelled)
    result = start(lambda job: flaky() or job.wait_for_event("news"), play_once)
    run()
    assert jobs.cancel(result) == is_cancelled
    assert send_event(result, "news", 1)
    assert run_jobs() == []
    assert jobs.retry(result)
    run_jobs()
    assert value(result) == 1


@pytest.mark.parametrize(
    ("arguments", "error", "complaint"),
    [
        ((None, "news"), TypeError, "a job's id or its result"),
        ((uuid4(), ""), ValueError, "An event's name must not be empty"),
        ((uuid4(), "news", {1}), TypeError, "payload is of type set"),
        ((uuid4(), "news", "a" * 2**20), ValueError, "larger than 1 MiB"),
    ],
)
def test_send_event_refuses_bad_arguments(arguments, error, complaint):
    with pytest.raises(error, match=complaint):
        send_event(*arguments)


def test_an_async_task_has_all_four(db):
    result = do_all_async.enqueue()
    run_jobs(include_scheduled=True)
    send_event(result, "news", "hello")
    run_jobs()
    assert value(result) == ["async 1", 1, 8, "hello"]
