"""The database goes away, or stops taking writes."""

import time

import pytest
from django.db import connection

from jobs import enqueue_many, prepare
from jobs.models import Attempt, Job, Pass, Worker
from tests.faults import tasks as faulty
from tests.faults.looking import all_finished, endings, listeners, sql
from tests.project import tasks


@pytest.fixture
def crash(cluster):
    """`crash()` stops the server without a checkpoint, and returns what starts it again."""
    down = []

    def restart():
        connection.close()
        while down:
            down.pop().start()

    def crash():
        down.append(cluster)
        cluster.stop("immediate")
        return restart

    yield crash
    restart()


def test_an_outage_longer_than_the_stale_period_rescues_no_healthy_job(workers, proxy, crash):
    options = {"HEARTBEAT_INTERVAL": 3, "HEARTBEAT_STALE_AFTER": 6, "RESCUER_INTERVAL": 0.2}
    options |= {"POLL_INTERVAL": 600}
    during, after = tasks.gated.enqueue("during"), tasks.gated.enqueue("after")
    pair = [workers.start(**options), workers.start(database=proxy.address, **options)]
    workers.wait_for_start(during)
    workers.wait_for_start(after)

    restart = crash()
    began, accepted = time.monotonic(), proxy.accepted
    workers.open("during")
    for worker in pair:
        worker.wait_for("Lost the database")
    time.sleep(7)  # the outage itself
    tries_a_second = (proxy.accepted - accepted) / (time.monotonic() - began)
    restart()
    assert 0.3 < tries_a_second < 5, "it keeps trying, with pauses"

    [(back_at,)] = sql("SELECT now() + interval '3 seconds'")
    workers.wait_until(Pass.objects.filter(name="rescuer", ran_at__gt=back_at).exists)
    workers.open("after")
    for result in (during, after):
        assert workers.wait_for_state(result, "completed").attempt == 1
    workers.wait_until(lambda: len(listeners()) == 2)
    workers.wait_for_state(tasks.echo.enqueue(), "completed")  # only a NOTIFY can have woken them
    assert [worker.stop() for worker in pair] == [0, 0]


def test_a_crash_under_load_loses_and_repeats_nothing(workers, crash):
    results = enqueue_many(prepare(faulty.brief) for _ in range(3000))
    for _ in range(2):
        workers.start("--concurrency=6", "--processes=1", HEARTBEAT_STALE_AFTER=120)
    for started in (300, 1500):
        workers.wait_until(lambda started=started: len(workers.notes()) >= started)
        crash()()
    workers.wait_until(all_finished)
    assert sorted(note["job"] for note in workers.notes()) == sorted(r.id for r in results)
    assert Job.objects.filter(state="completed", attempt=1).count() == 3000
    assert not Attempt.objects.exists()


def test_a_worker_told_to_stop_during_an_outage_exits_and_its_job_is_rescued(workers, crash):
    result = tasks.gated.enqueue()
    worker = workers.start(DRAIN_TIMEOUT=0.2, HEARTBEAT_STALE_AFTER=2)
    workers.wait_for_start(result)
    restart = crash()
    assert worker.stop() == 0
    assert "could not be written" in worker.output
    restart()
    workers.open()
    workers.start()
    workers.wait_for_state(result, "completed")
    assert endings(result) == ["abandoned"]


def test_sockets_left_open_to_a_read_only_server_count_as_lost(workers, other):
    def configure(change):
        other.execute(f"ALTER SYSTEM {change}")
        other.execute("SELECT pg_reload_conf()")

    worker = workers.start("--concurrency=2", "--processes=1", HEARTBEAT_STALE_AFTER=120)
    running = tasks.gated.enqueue()
    workers.wait_for_start(running)
    workers.wait_for_state(faulty.write.enqueue("before"), "completed")
    database = connection.settings_dict["NAME"]
    for session in (other.execute, sql):
        session("SET default_transaction_read_only = off")
    try:
        configure("SET default_transaction_read_only = on")
        worker.wait_for("read-only transaction")
        workers.open()
        # This reaches only new sessions, as a name does that now leads to the new primary.
        other.execute(f"ALTER DATABASE {database} SET default_transaction_read_only = off")
        writing = faulty.write.enqueue("after")
        assert workers.wait_for_state(running, "completed").attempt == 1
        workers.wait_for_state(writing, "completed")
    finally:
        configure("RESET default_transaction_read_only")
        other.execute(f"ALTER DATABASE {database} RESET default_transaction_read_only")
    assert Worker.objects.count() == 1
    assert worker.stop() == 0
