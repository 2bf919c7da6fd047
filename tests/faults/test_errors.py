"""One of a worker's statements fails every time, for one row or for all, while the server is up."""

import io
import time
from contextlib import contextmanager
from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from jobs import cancel, enqueue_many, prepare
from jobs.models import Job, Total, Worker
from jobs.store.rehearsal import LOOK_AHEAD
from tests.faults import tasks as faulty
from tests.faults.looking import connections_named, endings, row, sql
from tests.project import tasks
from tests.support.workers import LEADS, leads


def check():
    """What `jobs check` prints, after "OK" or "FAILS"."""
    output = io.StringIO()
    try:
        call_command("jobs", "check", stdout=output)
    except CommandError as error:
        return f"FAILS {error}"
    return f"OK {output.getvalue()}"


def wait_for_check(workers, verdict, *texts):
    workers.wait_until(
        lambda: (said := check()).startswith(verdict) and all(text in said for text in texts)
    )


def wait_until_all_is_well(workers):
    wait_for_check(workers, "OK OK:")


def wait_for_heartbeats(workers, seconds):
    later = timezone.now() + timedelta(seconds=seconds)
    workers.wait_until(Worker.objects.filter(heartbeat_at__gt=later).exists)


def soon(task=tasks.echo):
    return task.using(run_after=timezone.now() + timedelta(seconds=0.3)).enqueue()


@contextmanager
def changed(change, undo):
    sql(change)
    try:
        yield
    finally:
        sql(undo)


def required_column(table):
    return changed(
        f"ALTER TABLE {table} ADD extra int NOT NULL DEFAULT 0; "
        f"ALTER TABLE {table} ALTER extra DROP DEFAULT",
        f"ALTER TABLE {table} DROP extra",
    )


def refusing(condition, event="UPDATE", how="RAISE 'not this row'"):
    """A trigger refuses these rows. The sequence `refusals` counts how often."""
    return changed(
        f"""
        CREATE SEQUENCE refusals;
        CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS
            $$BEGIN PERFORM nextval('refusals'); {how}; END$$;
        CREATE TRIGGER refuse BEFORE {event} ON jobs_job
            FOR EACH ROW WHEN ({condition}) EXECUTE FUNCTION refuse()
        """,
        "DROP FUNCTION refuse CASCADE; DROP SEQUENCE refusals",
    )


def renamed(table, column):
    return changed(
        f"ALTER TABLE {table} RENAME {column} TO elsewhere",
        f"ALTER TABLE {table} RENAME elsewhere TO {column}",
    )


def assert_does_not_spin(workers):
    """The bound grows with the time that has passed, so a slow machine cannot break it."""
    began, [(before,)] = time.monotonic(), sql("SELECT last_value FROM refusals")
    wait_for_heartbeats(workers, 1)
    [(after,)] = sql("SELECT last_value FROM refusals")
    assert after - before <= 3 + 3 * (time.monotonic() - began)


def assert_said_once(worker, action, cause):
    [line] = [line for line in worker.output.splitlines() if "This worker cannot" in line]
    assert action in line
    assert cause in line
    assert "Lost the database" not in worker.output


class Probe:
    def __init__(self, workers):
        self._workers, self._file = workers, workers.folder / "alive"
        self.env = {"JOBS_ALIVE_FILE": str(self._file)}

    def wait_for_touch(self):
        self._file.unlink(missing_ok=True)
        self._workers.wait_until(self._file.exists)

    def wait_until_stale(self):
        self._workers.wait_until(lambda: time.time() - self._file.stat().st_mtime > 2.5)


@pytest.fixture
def probe(workers):
    return Probe(workers)


def test_an_outcome_that_cannot_be_written_is_kept_and_named_while_other_jobs_go_on(
    workers, probe, admin_client
):
    with required_column("jobs_attempt"):
        before = enqueue_many(prepare(tasks.echo) for _ in range(5))
        stuck = tasks.give_up.enqueue()
        after = enqueue_many(prepare(tasks.echo) for _ in range(30))
        worker = workers.start("--concurrency=8", "--processes=1", env=probe.env)
        for result in [*before, *after, soon()]:
            workers.wait_for_state(result, "completed")
        wait_for_check(workers, "FAILS", stuck.id, '"extra"')
        assert "violates not-null" in admin_client.get("/admin/jobs/").text
        probe.wait_for_touch()
        assert row(stuck).state == "running"
    assert workers.wait_for_state(stuck, "failed").attempt == 1
    assert endings(stuck) == ["failed"]
    wait_until_all_is_well(workers)
    assert_said_once(worker, f"record the outcome of job {stuck.id}", '"extra"')


def test_an_outcome_whose_write_breaks_the_connection_holds_up_no_other_job(workers):
    stuck, *others = enqueue_many(prepare(tasks.echo) for _ in range(4))
    its_outcome = f"new.id = '{stuck.id}' AND new.state = 'completed'"
    with refusing(its_outcome, how="PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(1)"):
        workers.start()
        for result in others:
            workers.wait_for_state(result, "completed")
        wait_for_check(workers, "FAILS", f"outcome of job {stuck.id}", "terminating connection")
    assert workers.wait_for_state(stuck, "completed").attempt == 1


def test_a_worker_that_can_record_no_outcome_stops_taking_jobs_and_repeats_none(workers, probe):
    with refusing("new.state = 'completed'"):
        enqueue_many(prepare(faulty.brief) for _ in range(150))
        workers.start("--concurrency=8", "--processes=1", env=probe.env)
        wait_for_check(workers, "FAILS", "cannot take more jobs", "not this row")
        probe.wait_until_stale()
        assert_does_not_spin(workers)
        assert Job.objects.filter(state="available").count() > 30
    workers.wait_until(lambda: Job.objects.filter(state="completed", attempt=1).count() == 150)
    wait_until_all_is_well(workers)
    probe.wait_for_touch()


@pytest.mark.parametrize("task", [tasks.echo, tasks.one_per_key], ids=["plain", "limited"])
def test_a_job_that_cannot_be_claimed_holds_up_none_behind_it(workers, task):
    workers.open()
    stuck, *others = [task.enqueue("key") for _ in range(4)]
    with refusing(f"new.id = '{stuck.id}' AND new.state = 'running'"):
        worker = workers.start()
        for result in others:
            workers.wait_for_state(result, "completed")
        wait_for_check(workers, "FAILS", f"claim job {stuck.id}", "not this row")
        assert_does_not_spin(workers)
    assert workers.wait_for_state(stuck, "completed").attempt == 1
    wait_until_all_is_well(workers)
    assert_said_once(worker, "claim job", "not this row")


@pytest.mark.parametrize(
    "task", [tasks.for_tenant, tasks.vendor_for_tenant], ids=["plain", "limited"]
)
def test_a_job_that_cannot_be_claimed_at_its_turn_holds_up_no_other_job(workers, task):
    # Its turn comes second, although it is further from the head than any search would look.
    backlog = enqueue_many(prepare(task, "a") for _ in range(LOOK_AHEAD + 20))
    stuck, *others = [task.enqueue(tenant) for tenant in "bbc"]
    # Under a limit it may be `waiting`, and is claimed from there.
    Job.objects.filter(id=stuck.id).exclude(limit_key=None).update(state="waiting")
    with refusing(f"new.id = '{stuck.id}' AND new.state = 'running'"):
        worker = workers.start()
        for result in [*others, backlog[-1]]:
            workers.wait_for_state(result, "completed")
        wait_for_check(workers, "FAILS", f"claim job {stuck.id}", "not this row")
        assert_does_not_spin(workers)
    assert all(row(result).finished_at < row(backlog[-1]).finished_at for result in others)
    assert workers.wait_for_state(stuck, "completed").attempt == 1
    wait_until_all_is_well(workers)
    assert_said_once(worker, "claim job", "not this row")


def test_a_worker_that_can_claim_nothing_fails_its_probe_but_finishes_its_job(workers, probe):
    running = tasks.gated.enqueue()
    worker = workers.start(env=probe.env)
    workers.wait_for_start(running)
    waiting = tasks.echo.enqueue()
    with changed(
        "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN "
        "IF current_query() LIKE '%''running'', claim =%' THEN RAISE 'no claims'; END IF; "
        "RETURN NULL; END$$; "
        "CREATE TRIGGER refuse BEFORE UPDATE ON jobs_job EXECUTE FUNCTION refuse()",
        "DROP FUNCTION refuse CASCADE",
    ):
        workers.open()
        workers.wait_for_state(running, "completed")
        wait_for_check(workers, "FAILS", "cannot claim jobs", "no claims")
        probe.wait_until_stale()
    workers.wait_for_state(waiting, "completed")
    wait_until_all_is_well(workers)
    probe.wait_for_touch()
    assert_said_once(worker, "cannot claim jobs", "no claims")


def test_while_the_statements_for_limits_fail_other_jobs_run(workers):
    with renamed("jobs_start", "limit_key"):
        limited = tasks.five_a_second.enqueue()
        workers.start()
        for result in (tasks.echo.enqueue(), soon()):
            workers.wait_for_state(result, "completed")
        wait_for_check(workers, "FAILS", "claim jobs that have a limit", "limit_key")
    workers.wait_for_state(limited, "completed")
    wait_until_all_is_well(workers)


def test_a_worker_whose_heartbeat_fails_says_so_and_fails_its_probe(workers, probe):
    with required_column("jobs_worker"):
        result = tasks.echo.enqueue()
        worker = workers.start(env=probe.env)
        worker.wait_for("cannot send its heartbeat")
        probe.wait_until_stale()
        assert check().startswith("FAILS")
    workers.wait_for_state(result, "completed")
    probe.wait_for_touch()
    assert_said_once(worker, "send its heartbeat", '"extra"')


def test_while_the_poll_fails_jobs_run_and_none_is_taken_for_lost(workers):
    running = tasks.gated.enqueue()
    worker = workers.start("--concurrency=2", "--processes=1", NOTIFY=False)
    workers.wait_for_start(running)
    with renamed("jobs_schedule", "run_requested"):
        wait_for_check(workers, "FAILS", "cannot poll", "run_requested")
        for result in (tasks.echo.enqueue(), soon()):
            workers.wait_for_state(result, "completed")
    wait_until_all_is_well(workers)
    workers.open()
    assert workers.wait_for_state(running, "completed").attempt == 1
    assert_said_once(worker, "poll", "run_requested")


def test_progress_and_counts_that_cannot_be_written_are_warnings_and_arrive_later(workers):
    stuck, other = tasks.report_progress.enqueue(), tasks.report_progress.enqueue()
    refused = f"new.id = '{stuck.id}' AND new.progress IS NOT NULL"
    with refusing(refused), required_column("jobs_total"):
        workers.start("--concurrency=3", "--processes=1")
        wait_for_check(workers, "OK", f"progress of job {stuck.id}", "counts for the charts")
        workers.wait_until(lambda: row(other).progress)
        workers.wait_for_state(tasks.echo.enqueue(), "completed")
        assert_does_not_spin(workers)
    workers.wait_until(lambda: row(stuck).progress)
    workers.wait_until(Total.objects.filter(started=3).exists)
    wait_until_all_is_well(workers)


def test_a_row_that_a_pass_cannot_change_holds_up_no_other_row(workers):
    def pair(make):
        return make(), make()

    upstream = tasks.echo.enqueue()
    due = pair(soon)
    waiting = pair(lambda: prepare(tasks.collect).after(upstream).enqueue())
    abandoned = pair(tasks.echo.enqueue)
    Job.objects.filter(id__in=[each.id for each in abandoned]).update(
        state="running", claim=1, worker="gone", attempt=1, attempted_at=timezone.now()
    )
    stuck, fine = zip(due, waiting, abandoned, strict=True)
    with refusing(f"new.id IN {tuple(each.id for each in stuck)}"):
        worker = workers.start()
        for result in fine:
            workers.wait_for_state(result, "completed")
        passes = ("scheduler", "releaser", "rescuer")
        named = [f"{name} pass for job {job.id}" for name, job in zip(passes, stuck, strict=True)]
        wait_for_check(workers, "FAILS", *named)
        assert leads(worker), "another leader would fare no better"
    for result in stuck:
        workers.wait_for_state(result, "completed")
    wait_until_all_is_well(workers)
    assert worker.output.count("This worker cannot") == 3


def test_a_job_that_cannot_be_deleted_is_a_warning_and_the_others_go(workers):
    stuck, _ = results = [tasks.echo.enqueue(), tasks.echo.enqueue()]
    for result in results:
        cancel(result.id)
    with refusing(f"old.id = '{stuck.id}'", "DELETE"):
        workers.start(KEEP_CANCELLED=0, CLEANER_INTERVAL=0.5)
        wait_for_check(workers, "OK", f"cleaner pass for job {stuck.id}")
        assert Job.objects.count() == 1
    workers.wait_until(lambda: not Job.objects.exists())


@pytest.fixture
def role(transactional_db):
    """The `database` of a worker whose role has every privilege, until the test takes one away."""
    with changed(
        "CREATE ROLE modest LOGIN; GRANT ALL ON ALL TABLES IN SCHEMA public TO modest",
        "DROP OWNED BY modest; DROP ROLE modest",
    ):
        yield {"USER": "modest"}


def test_a_leader_whose_pass_keeps_failing_steps_down_until_it_works(role, workers):
    sql("REVOKE DELETE ON jobs_start FROM modest")
    first = workers.start(database=role)
    wait_for_check(workers, "FAILS", "scheduler pass", "permission denied")
    second = workers.start()
    second.wait_for(LEADS)
    wait_for_check(workers, "OK", "scheduler pass")
    sql("GRANT DELETE ON jobs_start TO modest")
    workers.wait_until(lambda: (leads(first), leads(second)) == (1, 0))
    wait_until_all_is_well(workers)
    assert_said_once(first, "scheduler pass", "permission denied")


def test_a_leader_with_no_connection_to_spare_keeps_its_own_through_a_lock(role, workers, other):
    sql("ALTER ROLE modest CONNECTION LIMIT 8")
    worker = workers.start("--concurrency=10", "--processes=1", database=role)
    workers.wait_for_state(soon(), "completed")
    enqueue_many(prepare(faulty.query_then_wait, "never") for _ in range(9))
    mine = "SELECT pid FROM pg_stat_activity WHERE usename = 'modest'"
    workers.wait_until(lambda: len(sql(mine)) == 8)
    own = connections_named("jobs worker")
    with other.transaction():
        other.execute("LOCK jobs_job; SELECT pg_sleep(2)")
    workers.wait_for_state(soon(), "completed")
    assert {pid for pid, _ in own} == {pid for pid, _ in connections_named("jobs worker")}
    assert "Lost the database" not in worker.output


def test_a_leader_that_gets_no_connection_makes_do_until_another_can_lead(role, workers):
    sql("ALTER ROLE modest CONNECTION LIMIT 1")
    first = workers.start(database=role, NOTIFY=False)
    workers.wait_for_state(soon(), "completed")
    wait_for_check(workers, "OK", "open a connection", "too many connections")
    second = workers.start()
    workers.wait_until(lambda: (leads(first), leads(second)) == (0, 1))
    sql("ALTER ROLE modest CONNECTION LIMIT -1")
    workers.wait_until(lambda: (leads(first), leads(second)) == (1, 0))
    wait_until_all_is_well(workers)


def test_a_burst_exits_while_due_rows_are_locked(workers, other):
    workers.open()
    locked = [tasks.echo.enqueue(), tasks.two_per_key.enqueue("key"), soon(), tasks.echo.enqueue()]
    Job.objects.filter(id=locked[-1].id).update(state="running", claim=1, worker="dead")
    long_ago = timezone.now() - timedelta(hours=1)
    times = dict.fromkeys(["started_at", "heartbeat_at", "expires_at"], long_ago)
    numbers = dict.fromkeys(["pid", "concurrency", "processes"], 1)
    Worker.objects.create(id="dead", queues=[], stopping=False, **times, **numbers)
    free = [tasks.echo.enqueue(), tasks.two_per_key.enqueue("key")]
    with other.transaction():
        ids = [result.id for result in locked]
        other.execute("SELECT FROM jobs_job WHERE id = ANY(%s::uuid[]) FOR UPDATE", [ids])
        workers.burst()
    assert [row(result).state for result in free] == ["completed"] * 2
    assert [row(result).attempt for result in locked] == [0] * 4


def test_a_burst_does_what_it_can_and_then_fails_with_the_cause(workers):
    with required_column("jobs_attempt"):
        stuck, fine = tasks.give_up.enqueue(), tasks.echo.enqueue()
        worker = workers.start("--burst")
        assert worker.wait() == 1
    assert f"CommandError: This worker cannot record the outcome of job {stuck.id}" in worker.output
    assert (row(stuck).state, row(fine).state) == ("running", "completed")


def test_the_check_fails_once_a_limit_has_room_for_a_job_that_no_worker_takes(workers):
    holder = tasks.one_per_key.enqueue("key")
    workers.start("--queues=default")
    workers.wait_for_start(holder)
    unserved = tasks.one_per_key.using(queue_name="unserved").enqueue("key")
    Job.objects.filter(id=unserved.id).update(state="waiting")
    wait_for_check(workers, "OK", "Warning: No worker is taking jobs from the unserved queue")
    workers.open()
    wait_for_check(workers, "FAILS", "No worker is taking jobs from the unserved queue")
