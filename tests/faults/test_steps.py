"""Atomic steps commit once, though replies are lost and workers freeze."""

from contextlib import contextmanager

import psutil
import pytest

from tests.faults import step_tasks
from tests.faults.looking import endings, row, sql
from tests.faults.proxy import Proxy
from tests.project import tasks

IN_A_STEP = step_tasks.LOCK_ACCOUNT.encode()
SOON_STALE = {"HEARTBEAT_STALE_AFTER": 3}
NEVER_STALE = {"HEARTBEAT_STALE_AFTER": 300}

step_and_task = pytest.mark.parametrize(
    "task", [step_tasks.in_a_step, step_tasks.in_an_atomic_task], ids=["step", "atomic task"]
)


@pytest.fixture
def workers(workers):
    """The tables go only after the workers have, since a frozen one may have them locked."""
    sql(step_tasks.SCHEMA)
    with workers:
        yield workers
    sql("DROP TABLE faults_account, faults_deposit")


@pytest.fixture
def roles(workers):
    """A database's settings for a login role that is no superuser, and assumes another role."""
    sql("""
        CREATE ROLE faults_owner;
        CREATE ROLE faults_login LOGIN NOINHERIT IN ROLE faults_owner;
        GRANT ALL ON ALL TABLES IN SCHEMA public TO faults_owner;
        GRANT ALL ON ALL SEQUENCES IN SCHEMA public TO faults_owner;
    """)
    with workers:
        yield {"USER": "faults_login", "OPTIONS": {"assume_role": "faults_owner"}}
    sql("DROP OWNED BY faults_owner; DROP ROLE faults_login, faults_owner")


def deposits():
    """The name and the attempt of each, once the balance has been found to agree."""
    made = sql("SELECT name, attempt FROM faults_deposit ORDER BY name")
    assert sql("SELECT balance FROM faults_account") == [(len(made),)]
    return made


@contextmanager
def frozen(worker, whole=True):
    processes = [psutil.Process(worker.pid), *(worker.descendants() if whole else [])]
    for process in processes:
        process.suspend()
    yield
    for process in processes:
        process.resume()


def lose_the_reply_to_the_commit(workers, proxy, task):
    """Returns the job, which must have completed with the value and the writes of its first run."""
    proxy.lose_reply(containing=b"COMMIT", after=IN_A_STEP)
    result = task.enqueue()
    workers.start(database=proxy.address, **NEVER_STALE)
    assert workers.wait_for_state(result, "completed").result == "1"
    assert proxy.sprung.is_set()
    assert deposits() == [("only", 1)]
    assert len(workers.notes("deposit")) == 1
    return result


def freeze_in_a_step(workers, proxy, task, moment, database):
    """A second worker must finish the job while the first is frozen with its transaction open."""
    if moment == "before its commit":
        proxy.hold(at=b"COMMIT", after=IN_A_STEP)
    result = task.enqueue("go")
    sleeper = workers.start(database=database | proxy.address, **SOON_STALE)
    workers.wait_for_start(result)
    if moment == "before its commit":
        workers.open()
        assert proxy.sprung.wait(60)
    with frozen(sleeper):
        assert not sql("SELECT 1 FROM faults_account FOR UPDATE SKIP LOCKED")
        is_job_free = sql("SELECT 1 FROM jobs_job FOR NO KEY UPDATE SKIP LOCKED")
        assert bool(is_job_free) == (moment == "in its work"), "only the record locks the job"
        successor = workers.start(database=database, **NEVER_STALE)
        workers.wait_for_state(result, "completed")
        successor.wait_for("was ended, as its attempt has lost its job")
        assert successor.stop() == 0
        workers.open()
        proxy.release()

    # The sleeper has one slot, so its first job is over once it has run another.
    workers.wait_for_state(tasks.echo.enqueue(), "completed")
    assert deposits() == [("only", 2)]
    assert (row(result).result, endings(result)) == ("2", ["abandoned"])


@pytest.mark.parametrize(
    "task", [step_tasks.in_a_step, step_tasks.in_an_async_step], ids=["def", "async def"]
)
def test_a_step_whose_commit_got_no_reply_is_not_run_by_the_next_attempt(workers, proxy, task):
    result = lose_the_reply_to_the_commit(workers, proxy, task)
    assert (row(result).attempt, endings(result)) == (2, ["failed"])


def test_an_atomic_task_whose_commit_got_no_reply_completes_in_its_only_attempt(workers, proxy):
    result = lose_the_reply_to_the_commit(workers, proxy, step_tasks.in_an_atomic_task)
    assert row(result).attempt == 1


def test_a_step_that_is_called_again_after_a_lost_reply_returns_what_it_recorded(workers, proxy):
    task = step_tasks.in_a_step_that_is_called_again
    result = lose_the_reply_to_the_commit(workers, proxy, task)
    assert (len(workers.notes("caught")), endings(result)) == (1, [])


@step_and_task
@pytest.mark.parametrize("moment", ["in its work", "before its commit"])
def test_a_frozen_step_does_not_hold_up_its_successor_and_never_commits(
    workers, proxy, task, moment
):
    freeze_in_a_step(workers, proxy, task, moment, database={})


def test_a_worker_that_assumes_a_role_can_end_a_frozen_step(workers, proxy, roles):
    freeze_in_a_step(workers, proxy, step_tasks.in_a_step, "before its commit", roles)


@pytest.mark.parametrize("moment", ["in its work", "before its commit"])
def test_a_frozen_step_is_ended_behind_pgbouncer_too(bouncer, workers, moment):
    with Proxy(bouncer["PORT"]) as proxy:
        freeze_in_a_step(workers, proxy, step_tasks.in_a_step, moment, bouncer)


@step_and_task
def test_a_lost_reply_to_a_commit_repeats_nothing_behind_pgbouncer(bouncer, workers, task):
    with Proxy(bouncer["PORT"]) as proxy:
        result = lose_the_reply_to_the_commit(workers, proxy, task)
    assert endings(result) == ["failed"]


@pytest.mark.parametrize("at", [b"faults_deposit", b"COMMIT"], ids=["in its work", "at its commit"])
def test_a_step_whose_connection_broke_unknown_to_the_server_is_run_again(workers, proxy, at):
    proxy.strand(at, after=IN_A_STEP)
    result = step_tasks.in_a_step.enqueue()
    workers.start(database=proxy.address, RESCUER_INTERVAL=1)
    workers.wait_for_state(result, "completed")
    assert proxy.sprung.is_set()
    assert deposits() == [("only", 2)]


def test_the_runner_of_a_frozen_supervisor_commits_steps_only_until_the_rescue(workers):
    result = step_tasks.in_three_steps.enqueue()
    sleeper = workers.start(**SOON_STALE)
    workers.wait_for_start(result)
    with frozen(sleeper, whole=False):
        workers.open("a1")
        workers.wait_for_start(result, times=2)
        assert deposits() == [("a", 1)]
        successor = workers.start(**NEVER_STALE)
        assert workers.wait_for_start(result, times=3)["attempt"] == 2

        # The successor has not recorded "b", so no constraint stands in for the fence.
        workers.open("c1")
        workers.open("b1")
        workers.wait_until(lambda: len(workers.notes("deposit")) >= 2)
        workers.wait_until(lambda: sql("SELECT 1 FROM faults_account FOR UPDATE SKIP LOCKED"))
        assert deposits() == [("a", 1)]
        for gate in ("a2", "b2", "c2"):
            workers.open(gate)
        assert workers.wait_for_state(result, "completed").result == "[1,2,2]"
        assert successor.stop() == 0

    workers.wait_for_state(tasks.echo.enqueue(), "completed")
    assert deposits() == [("a", 1), ("b", 2), ("c", 2)]
    ran = [(note["name"], note["attempt"]) for note in workers.notes("deposit")]
    assert ran == [("a", 1), ("b", 1), ("b", 2), ("c", 2)]
