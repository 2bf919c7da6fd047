"""Unique jobs."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.contrib.auth.models import Group
from django.db import connection, transaction

import jobs
from jobs.conf.options import Options
from jobs.enqueuing.callers import enqueue_for_caller
from jobs.models import Job
from jobs.store import claiming
from jobs.store.connection import CallerConnection
from jobs.testing import run_jobs
from jobs.worker.leader.rescuer import Rescuer
from tests.project import tasks
from tests.support.waiting import wait_until


@jobs.task(unique=True)
def count_groups():
    return Group.objects.count()


def elsewhere(function, *args):
    """Run on a connection of its own."""

    def run():
        try:
            return function(*args)
        finally:
            connection.close()

    return ThreadPoolExecutor(1).submit(run)


def someone_waits_for_a_lock():
    with connection.cursor() as cursor:
        cursor.execute("SELECT FROM pg_locks WHERE NOT granted")
        return cursor.rowcount


@pytest.mark.django_db
def test_the_same_call_however_spelled_gets_the_same_job():
    first = tasks.unique.enqueue({"a": 1, "b": 2})
    assert tasks.unique.enqueue(name={"b": 2, "a": 1}, flavour="plain").id == first.id
    assert tasks.unique.enqueue({"a": 1, "b": 2}, "spicy").id != first.id
    assert enqueue_for_caller(tasks.unique, [{"a": 1, "b": 2}], {}, "another caller").id != first.id


@pytest.mark.django_db
def test_a_duplicate_by_key_gets_the_first_jobs_result():
    first = tasks.unique_by_user.enqueue(7, "first")
    assert tasks.unique_by_user.enqueue(7, "second") == first
    assert [result.return_value for result in run_jobs()] == ["first"]


@pytest.mark.django_db
def test_duplicates_within_one_batch_are_one_job():
    earlier = tasks.unique.enqueue("a")
    results = jobs.enqueue_many(
        [*(jobs.prepare(tasks.unique, name) for name in "babc"), jobs.prepare(tasks.echo)]
    )
    assert [result.args for result in results] == [["b"], ["a"], ["b"], ["c"], []]
    assert (results[1].id, results[2].id, Job.objects.count()) == (earlier.id, results[0].id, 4)


@pytest.mark.django_db
def test_what_waits_for_a_duplicate_waits_for_the_existing_job():
    tasks.unique.enqueue("a")
    jobs.prepare(tasks.collect).after(jobs.prepare(tasks.unique, "a")).enqueue()
    assert [result.return_value for result in run_jobs()] == ["a", ["a"]]


@pytest.mark.django_db
def test_a_job_retried_or_rescued_while_an_equal_job_is_queued_runs_beside_it():
    cancelled = tasks.unique.enqueue("a")
    jobs.cancel(cancelled.id)
    started = tasks.unique.enqueue("a")
    claiming.claim_one(CallerConnection(), started.id, "a worker that dies")
    second = tasks.unique.enqueue("a")
    list(Rescuer(CallerConnection(), Options()).rescue(as_of=0))
    assert jobs.retry(cancelled.id)
    assert sorted(result.id for result in run_jobs()) == [cancelled.id, started.id, second.id]


@pytest.mark.parametrize("commits", [True, False])
def test_of_two_transactions_the_second_gets_the_firsts_job_or_its_own(transactional_db, commits):
    with transaction.atomic():
        first = tasks.unique.enqueue("a")
        second = elsewhere(tasks.unique.enqueue, "a")
        wait_until(someone_waits_for_a_lock)
        transaction.set_rollback(not commits)
    assert (second.result().id == first.id) == commits
    assert str(Job.objects.get().id) == second.result().id


def test_batches_in_opposite_orders_do_not_deadlock(transactional_db):
    def enqueue(names):
        return {r.id for r in jobs.enqueue_many(jobs.prepare(tasks.unique, n) for n in names)}

    up, down = elsewhere(enqueue, range(3000)), elsewhere(enqueue, range(2999, -1, -1))
    assert up.result() == down.result()


def test_a_duplicate_holds_the_existing_job_back_until_its_caller_commits(workers):
    first = count_groups.enqueue()
    with transaction.atomic():
        assert count_groups.enqueue().id == first.id
        younger = elsewhere(tasks.echo.enqueue).result()
        workers.start()
        workers.wait_for_state(younger, "completed")
        Group.objects.create(name="written late")
    assert workers.wait_for_state(first, "completed").result == "1"
