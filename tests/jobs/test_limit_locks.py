"""Limits, while another worker or a caller holds a job's row or a key's lock."""

import time
from collections import Counter
from contextlib import closing, contextmanager

import pytest
from django.db import connection, transaction

import jobs
from jobs import enqueue_many, prepare
from jobs.models import Job, Start, Worker
from jobs.store.claiming import ClaimRequest
from jobs.store.connection import CallerConnection
from jobs.store.limits import admission
from jobs.store.worker_connection import WorkerConnection
from jobs.store.workers import WorkerIdentity, heartbeat
from jobs.worker.supervisor.limit_keys import LimitKeys
from tests.project import tasks
from tests.support.workers import PATIENT

ME = WorkerIdentity("me", "host", 1, None, 8, 1)


@pytest.fixture
def admit(transactional_db):
    """One worker's try, at a given second, for a job of each key. Returns the ids that started."""
    with closing(WorkerConnection(60)) as db:
        heartbeat(db, ME, 600, stopping=False)
        keys = LimitKeys(db)

        def admit(at):
            wanted = Counter(set(Job.objects.values_list("limit_key", flat=True)))
            claimed, _ = keys.claim(wanted, ClaimRequest(ME.id, None, suspect_slots=1), at, [])
            return [job.id for job in claimed]

        yield admit


@contextmanager
def locked(*results):
    with transaction.atomic():
        list(Job.objects.select_for_update().filter(id__in=[result.id for result in results]))
        yield


def test_each_locked_job_keeps_its_place_for_a_moment(admit):
    first, second, third = (tasks.one_per_key.enqueue("k") for _ in range(3))
    with locked(first):
        assert admit(at=0) == []
    jobs.cancel(first.id)
    with locked(second):
        assert admit(at=1) == admit(at=1.1) == []
        assert admit(at=1.3) == [third.id]


def test_a_long_lock_on_one_key_does_not_cost_another_its_order(admit):
    held, behind = (tasks.one_per_key.enqueue("held") for _ in range(2))
    with locked(held):
        assert admit(at=0) == []
    first, _ = (tasks.one_per_key.enqueue("other") for _ in range(2))
    with locked(held, first):
        assert admit(at=1) == [behind.id]
    assert admit(at=1.1) == [first.id]


def test_passing_a_locked_job_keeps_the_limit_and_starts_no_second_suspect(admit):
    held, _, _ = (tasks.one_per_key.enqueue("held") for _ in range(3))
    with locked(held):
        assert admit(at=0) == []
    other = tasks.one_per_key.enqueue("other")
    Job.objects.update(suspect=True)
    with locked(held):
        assert admit(at=1) == [other.id]
        assert len(admit(at=2)) == 1
        assert admit(at=3) == []


def test_a_rate_that_has_room_again_while_its_key_is_locked_is_not_forgotten(workers, cluster):
    *_, last = enqueue_many(prepare(tasks.two_an_hour, "k") for _ in range(3))
    workers.burst()
    key = Job.objects.get(state="waiting").limit_key
    worker = workers.start(SCHEDULER_INTERVAL=600)
    worker.wait_for("now leads")
    workers.wait_for_state(tasks.echo.enqueue(), "completed")
    with transaction.atomic(), cluster.connect(connection.settings_dict["NAME"]) as other:
        workers.wait_until(lambda: not admission.rebalance(CallerConnection(), [key]).busy_keys)
        other.execute("UPDATE jobs_start SET expires_at = now()")
        workers.wait_until(lambda: not Start.objects.exists())
        time.sleep(0.5)  # in which the leader finds the key locked
    workers.wait_for_state(last, "completed")


def test_a_keys_jobs_keep_their_order_over_several_workers(workers):
    workers.open()
    jobs.pause("default")
    results = enqueue_many(prepare(tasks.one_per_key, "k") for _ in range(300))
    for _ in range(3):
        workers.start("--concurrency=8", "--processes=1", "-v0", env=PATIENT)
    workers.wait_until(lambda: Worker.objects.count() == 3)
    jobs.resume("default")
    workers.wait_for_state(results[-1], "completed")
    assert [note["job"] for note in workers.notes("start")] == [result.id for result in results]


def test_a_job_that_a_caller_holds_does_not_stall_its_key(workers):
    workers.open()
    held, behind = (tasks.one_per_key.enqueue("k") for _ in range(2))
    with transaction.atomic():
        jobs.cancel(held.id)
        workers.start()
        workers.wait_for_state(behind, "completed")
