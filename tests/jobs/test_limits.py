"""`max_running` and `rate_limit`."""

from datetime import timedelta

import pytest
from django.db.models import F

import jobs
from jobs import enqueue_many, prepare
from jobs.conf.options import Options
from jobs.models import Job, Start
from jobs.store.connection import CallerConnection
from jobs.worker.leader.releaser import Releaser
from tests.project import tasks

THREADS = ("--concurrency=8", "--processes=1", "-v0")
NO_LEADERS_HELP = {"SCHEDULER_INTERVAL": 600}


@jobs.task(max_running=1, max_attempts=1, timeout=3)
def alone(how):
    getattr(tasks, how).func(*([600] if how == "sleep" else []))


@jobs.task(max_running=1)
def alone_failing():
    tasks.fail.func()


def count(state):
    return Job.objects.filter(state=state).count()


def test_each_key_runs_so_many_over_all_workers_and_the_rest_step_aside(workers):
    enqueue_many(prepare(tasks.two_per_key, key) for key in "ab" * 10)
    for _ in range(2):
        workers.start(*THREADS, **NO_LEADERS_HELP)
    workers.wait_until(lambda: (count("running"), count("waiting")) == (4, 16))
    workers.wait_for_state(tasks.echo.enqueue(), "completed")
    workers.open()
    workers.wait_until(lambda: count("completed") == 21)


def test_an_urgent_job_is_next_of_its_key_and_the_rest_keep_their_order(workers):
    waiting = enqueue_many(
        prepare(tasks.one_per_key, "k", "first" if n == 0 else "go") for n in range(1001)
    )
    workers.start(*THREADS, **NO_LEADERS_HELP)
    workers.wait_until(lambda: count("waiting") == 1000)
    urgent = tasks.one_per_key.using(priority=1).enqueue("k")
    workers.open(), workers.open("first")
    workers.wait_until(lambda: len(workers.notes("start")) > 50)
    order = [note["job"] for note in workers.notes("start")][:50]
    assert order == [result.id for result in [waiting[0], urgent, *waiting[1:49]]]


def test_a_job_passes_a_full_keys_crowd_before_that_has_been_set_aside(workers):
    enqueue_many(prepare(tasks.one_per_key, "k") for _ in range(20_000))
    plain, other_key = tasks.gated.enqueue(), tasks.one_per_key.enqueue("other")
    workers.start("--concurrency=3", "--processes=1")
    passed = [workers.wait_for_state(result, "running") for result in (plain, other_key)]
    workers.wait_until(lambda: count("waiting") == 19_999)
    # A row's xmin is the transaction that last wrote it: for a running job, its claim.
    ranked = """
        SELECT id FROM jobs_job WHERE state = 'waiting'
            AND age(xmin) > (SELECT age(xmin) FROM jobs_job WHERE id = %s)
    """
    for job in passed:
        assert len(Job.objects.raw(ranked, [job.id])) < 15_000


def test_no_place_leaks_by_a_crash_a_timeout_or_a_cancel(workers):
    crashes, times_out, last = (alone.enqueue(how) for how in ("segfault", "sleep", "echo"))
    cancelled, next_one = tasks.one_per_key.enqueue("k"), tasks.one_per_key.enqueue("k", "open")
    workers.open("open")
    workers.start("--concurrency=3", **NO_LEADERS_HELP)
    workers.wait_for_start(cancelled)
    jobs.cancel(cancelled.id)
    for result, state in [
        (crashes, "failed"),
        (times_out, "failed"),
        (last, "completed"),
        (next_one, "completed"),
    ]:
        assert workers.wait_for_state(result, state)


def test_a_job_that_waits_for_its_retry_holds_no_place(workers):
    first, second = alone_failing.enqueue(), alone_failing.enqueue()
    Job.objects.update(failures=10)
    workers.burst("--concurrency=2")
    assert [note["job"] for note in workers.notes()] == [first.id, second.id]


def test_no_span_sees_more_starts_than_the_rate(workers):
    enqueue_many(prepare(tasks.five_a_second) for _ in range(16))
    for _ in range(2):
        workers.start(*THREADS, **NO_LEADERS_HELP)
    workers.wait_until(lambda: count("completed") == 16)
    starts = sorted(Job.objects.values_list("started_at", flat=True))
    assert min(late - early for early, late in zip(starts, starts[5:], strict=False)) >= timedelta(
        seconds=1
    )


def test_a_rate_outlasts_the_worker_and_the_jobs_and_then_leaves_nothing(workers):
    enqueue_many(prepare(tasks.two_an_hour, key) for key in [*range(500), 0, 0, 0])
    for _ in range(2):
        workers.burst(*THREADS, KEEP_COMPLETED=0)
        assert (len(workers.notes()), count("waiting"), count("completed")) == (501, 2, 0)
    Start.objects.update(expires_at=F("expires_at") - timedelta(hours=2))
    workers.burst(*THREADS, KEEP_COMPLETED=0)
    assert (len(workers.notes()), Job.objects.count(), Start.objects.count()) == (503, 0, 2)


@pytest.mark.django_db
def test_the_releaser_finds_a_key_that_was_left_with_room():
    enqueue_many(prepare(tasks.two_per_key, key) for key in range(300) for _ in range(3))
    Job.objects.update(state="waiting")
    assert sum(Releaser(CallerConnection(), Options()).run()) == count("available") == 600
