"""Pools, routers, clocks, long transactions and large tables."""

import json
from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone

from jobs import cancel, enqueue_many, prepare
from jobs.models import Attempt, Job, Worker
from jobs.reports import problems
from tests.faults import tasks as faulty
from tests.faults.apps import installed
from tests.faults.looking import all_finished, connections_named, row, sql
from tests.project import tasks


def test_with_djangos_pool_no_connection_is_shared_or_kept_in_reserve(workers):
    workers.start(
        database={"OPTIONS": {"pool": {"min_size": 6}}},
        settings=installed("QueriesAtStart"),
        env={"PGAPPNAME": "pooling"},
        MAX_AUTO_RETRIES=0,
    )
    before = json.loads(workers.wait_for_state(faulty.backend.enqueue(), "completed").result)
    workers.wait_for_state(faulty.be_killed.enqueue(), "failed")
    after = json.loads(workers.wait_for_state(faulty.backend.enqueue(), "completed").result)
    assert before[0] != after[0], "another runner"
    assert before[1] != after[1], "another connection"
    workers.wait_until(lambda: len(connections_named("pooling")) <= 1 + 2 + 1, timeout=10)
    assert "Lost the database" not in workers.started[0].output


def test_with_a_router_the_queue_uses_only_the_alias_that_it_writes_to(workers):
    routed = {"DJANGO_SETTINGS_MODULE": "tests.faults.settings.routed"}
    script = """if True:
        from django.db import transaction
        from jobs import cancel, prepare, retry
        from jobs.models import Job
        from tests.project import tasks

        for alias in ("queue", "default"):
            with transaction.atomic(alias):
                tasks.echo.enqueue(f"rolled back on {alias}")
                transaction.set_rollback(True, alias)
        result = prepare(tasks.collect).after(prepare(tasks.unique, "one")).enqueue()
        assert cancel(result.id) and retry(result.id)
        result.refresh()
        assert Job.objects.count() == 3
    """
    shell = workers.manage("shell", "-c", script, env=routed)
    assert shell.wait() == 0, shell.output
    workers.burst(env=routed)
    assert Job.objects.filter(state="completed").count() == 3
    assert Job.objects.get(task=tasks.collect.module_path).result == '["one"]'
    assert [note["args"] for note in workers.notes() if "args" in note] == [
        ["rolled back on default"]
    ]
    status = workers.manage("jobs", "status", env=routed)
    assert status.wait() == 0, status.output


def test_under_an_old_snapshot_jobs_flow_and_the_admin_names_it(
    workers, other, admin_client, monkeypatch
):
    other.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM jobs_job")
    enqueue_many(prepare(faulty.nothing) for _ in range(10_000))
    worker = workers.burst("--concurrency=50", "--processes=1", "-v0", KEEP_COMPLETED=0)
    assert (all_finished(), worker.output) == (True, "")

    name = f"pid {other.info.backend_pid},"
    assert name not in admin_client.get("/admin/jobs/").text
    monkeypatch.setattr(problems, "OLD_TRANSACTION_SECONDS", 0)
    assert name in admin_client.get("/admin/jobs/").text


@pytest.fixture
def deletions(transactional_db):
    """A table with a row for each statement that deletes jobs."""
    sql("""
        CREATE TABLE deletion (transaction bigint, jobs bigint);
        CREATE FUNCTION note_deletion() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN INSERT INTO deletion SELECT txid_current(), count(*) FROM gone;
             RETURN NULL; END';
        CREATE TRIGGER note AFTER DELETE ON jobs_job REFERENCING OLD TABLE AS gone
            EXECUTE FUNCTION note_deletion()
    """)
    yield
    sql("DROP FUNCTION note_deletion CASCADE; DROP TABLE deletion")


def test_a_million_old_jobs_go_in_small_commits_while_claims_go_on(deletions, workers):
    def deleted():
        return sql("SELECT coalesce(sum(jobs), 0) FROM deletion")[0][0]

    sql("""
        INSERT INTO jobs_job (id, task, queue, state, arguments, created_at, run_at, finished_at)
        SELECT lpad(to_hex(n), 32, '0')::uuid, 'old', 'default', 'completed', '[[],{}]', at, at, at
        FROM generate_series(1, 1000000) AS n, CAST(now() - interval '2 days' AS timestamptz) AS at
    """)
    workers.start(CLEANER_INTERVAL=3600)
    workers.wait_until(deleted)
    workers.wait_for_state(tasks.echo.enqueue(), "completed")
    so_far = deleted()
    assert so_far < 1_000_000, "the job did not wait for the cleaner"
    workers.wait_until(lambda: deleted() >= min(so_far + 30_000, 1_000_000))
    largest = "SELECT sum(jobs) FROM deletion GROUP BY transaction ORDER BY 1 DESC LIMIT 1"
    assert sql(largest)[0][0] <= 1000


@pytest.mark.parametrize("end", ["commit", "rollback"])
def test_a_cancel_in_an_open_transaction_holds_up_nothing_else(workers, other, end):
    held = tasks.report_progress.enqueue()
    others = enqueue_many(prepare(tasks.gated, "others") for _ in range(5))
    worker = workers.start("--concurrency=2", "--processes=1")
    workers.wait_for_start(held)

    def seen(question):
        return other.execute(question).fetchone()[0]

    with transaction.atomic():
        assert cancel(held.id)
        workers.open()
        workers.wait_until(lambda: workers.notes("end", held))
        workers.open("others")
        completed = "SELECT count(*) FROM jobs_job WHERE state = 'completed'"
        workers.wait_until(lambda: seen(completed) == len(others))
        later = seen("SELECT clock_timestamp() + interval '2 seconds'")
        workers.wait_until(lambda: seen("SELECT heartbeat_at FROM jobs_worker") > later)
        transaction.set_rollback(end == "rollback")
    assert workers.wait_for_state(held, "completed").attempt == 1, "locked is not lost"
    assert "Lost the database" not in worker.output


def test_clocks_that_are_an_hour_off_change_nothing(workers):
    soon = tasks.echo.using(run_after=timezone.now() + timedelta(seconds=2)).enqueue()
    later = tasks.echo.using(run_after=timezone.now() + timedelta(minutes=30)).enqueue()
    running = [tasks.gated.enqueue(), tasks.gated.enqueue()]
    pair = []
    for shift, result in zip([3600, -3600], running, strict=True):
        env = {"DJANGO_SETTINGS_MODULE": "tests.faults.settings.shifted", "TEST_SHIFT": str(shift)}
        short = {"KEEP_COMPLETED": 600, "CLEANER_INTERVAL": 0.2, "RESCUER_INTERVAL": 0.2}
        pair.append(workers.start(env=env, TIMEOUT=600, **short))
        its_time = workers.wait_for_start(result)["at"]
        assert its_time - timezone.now().timestamp() == pytest.approx(shift, abs=300)
    both_seen = timezone.now() + timedelta(seconds=2)
    workers.wait_until(lambda: Worker.objects.filter(heartbeat_at__gt=both_seen).count() == 2)
    workers.open()
    workers.wait_for_state(soon, "completed")
    assert pair[0].stop() == 0
    pair[1].wait_for("now leads")
    workers.wait_for_state(tasks.fail_until.enqueue(2), "completed")

    assert row(later).state == "scheduled"
    assert not Attempt.objects.exclude(ending="failed").exists()
    for result in (soon, *running):
        job = row(result)
        assert job.created_at <= job.run_at <= job.started_at <= job.finished_at <= timezone.now()
