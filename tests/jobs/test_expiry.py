"""No attempt of a job begins after its `expires` has run out."""

from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

import jobs
from jobs import prepare, task
from jobs.exceptions import Expired
from jobs.models import Job
from jobs.testing import run_jobs
from tests.project import tasks

pytestmark = pytest.mark.django_db

HOUR = timedelta(hours=1)


@task(expires=HOUR, backoff=tasks.at_once, on_failure=print)
def send_code(fails=False):
    tasks.note("start")
    if fails:
        raise OSError("no network")


@task(expires=HOUR, unique=True)
def refresh():
    pass


@task(expires=HOUR, max_running=1)
def limited():
    tasks.note("start")


@task(expires=1)
def brief():
    tasks.note("start")


def age(result, by):
    """Move the job's times back, as if it had been enqueued that long ago."""
    Job.objects.filter(id=result.id).update(
        run_at=F("run_at") - by, expires_at=F("expires_at") - by
    )
    return result


def row(result):
    return Job.objects.get(id=result.id)


def test_a_job_runs_within_its_time():
    age(send_code.enqueue(), HOUR * 0.99)
    assert [result.status for result in run_jobs()] == ["SUCCESSFUL"]


def test_a_job_past_its_time_is_cancelled_says_why_and_has_no_hook():
    result = age(send_code.enqueue(), HOUR)
    assert run_jobs() == []
    result.refresh()
    assert (result.status, result.attempts) == ("FAILED", 0)
    assert [error.exception_class for error in result.errors] == [Expired]
    job = Job.objects.get()
    assert (job.state, job.error_message) == ("cancelled", "It expired before it could start.")


def test_the_time_covers_retries_too():
    result = send_code.enqueue(fails=True)
    run_jobs(raise_errors=False)
    age(result, HOUR)
    assert run_jobs() == []
    result.refresh()
    assert [error.exception_class for error in result.errors] == [OSError, Expired]
    assert row(result).error_message == "It expired before its next attempt could start."


@pytest.mark.parametrize("ahead", [-2 * HOUR, 24 * HOUR], ids=["past", "future"])
def test_the_time_counts_from_when_the_job_could_first_start(ahead):
    job = row(send_code.using(run_after=timezone.now() + ahead).enqueue())
    assert job.expires_at == job.run_at + HOUR
    assert job.run_at >= job.created_at


def test_a_dependent_jobs_time_begins_when_it_is_released():
    jobs.pause("slow")
    upstream = tasks.echo.using(queue_name="slow").enqueue()
    dependent = age(prepare(send_code).after(upstream).enqueue(), 5 * HOUR)
    assert run_jobs() == []
    jobs.resume("slow")
    run_jobs()
    job = row(dependent)
    assert (job.state, job.expires_at) == ("completed", job.run_at + HOUR)


def test_the_jobs_that_wait_for_an_expired_one_hear_of_it():
    upstream = age(send_code.enqueue(), HOUR)
    strict = prepare(tasks.echo).after(upstream).enqueue()
    always = prepare(tasks.echo).after(upstream, always=True).enqueue()
    run_jobs()
    assert (row(strict).state, row(always).state) == ("cancelled", "completed")


def test_a_retry_ends_the_expiry():
    result = age(send_code.enqueue(), HOUR)
    run_jobs()
    assert jobs.retry(result)
    [result] = run_jobs()
    assert (result.status, result.errors) == ("SUCCESSFUL", [])


def test_a_duplicate_renews_the_time_and_is_not_lost_to_an_expired_job():
    first = age(refresh.enqueue(), HOUR / 2)
    assert refresh.enqueue().id == first.id
    assert row(first).expires_at > timezone.now() + HOUR * 0.9
    age(first, 2 * HOUR)
    second = refresh.enqueue()
    assert [result.id for result in run_jobs()] == [second.id]
    assert row(first).state == "cancelled"


def test_a_duplicate_adds_no_time_to_a_job_whose_time_has_not_begun():
    upstream = tasks.echo.enqueue()
    first = age(prepare(refresh).after(upstream).enqueue(), HOUR / 2)
    assert prepare(refresh).after(upstream).enqueue().id == first.id
    assert row(first).expires_at - row(first).run_at == HOUR


def test_a_worker_starts_no_expired_job_and_its_limit_goes_to_the_next(workers):
    expired = [age(each.enqueue(), HOUR) for each in (send_code, limited, limited)]
    fresh = limited.enqueue()
    worker = workers.burst()
    assert [note["job"] for note in workers.notes("start")] == [fresh.id]
    assert [row(result).state for result in expired] == ["cancelled"] * 3
    assert worker.output.count("outcome=expired") == 3


def test_a_job_expires_on_time_on_a_queue_that_no_one_serves(workers):
    workers.start("--queues=other", SCHEDULER_INTERVAL=600).wait_for("leads")
    job = workers.wait_for_state(brief.enqueue(), "cancelled")
    assert job.finished_at >= job.expires_at


def test_a_job_that_is_running_when_its_time_runs_out_goes_on(workers):
    result = tasks.gated.enqueue()
    workers.start()
    workers.wait_for_start(result)
    Job.objects.update(expires_at=timezone.now())
    workers.wait_for_state(age(send_code.enqueue(), HOUR), "cancelled")
    workers.open()
    assert workers.wait_for_state(result, "completed")
