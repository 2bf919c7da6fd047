"""`join` waits for a job, and the calls that take an id also take a result."""

import asyncio
from datetime import timedelta
from uuid import UUID, uuid4

import pytest
from asgiref.sync import async_to_sync
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

import jobs
from jobs import ajoin, join, joining, prepare, task
from jobs.definition.tasks_api import TaskResultDoesNotExist
from jobs.models import Job
from jobs.testing import run_jobs
from tests.jobs.test_unique import elsewhere
from tests.project import tasks
from tests.support.waiting import wait_until

pytestmark = pytest.mark.django_db(transaction=True)

both_forms = pytest.mark.parametrize("join", [join, async_to_sync(ajoin)], ids=["plain", "async"])


@task(max_attempts=1)
def joins_another():
    join(tasks.echo.enqueue(), 60)


def wait_for_waiters(count):
    wait_until(lambda: len(joining._lookups._job_ids) == count)


@both_forms
def test_it_returns_the_refreshed_result_however_the_job_has_finished(workers, join):
    results = [tasks.echo.enqueue(1), tasks.give_up.enqueue(), tasks.fail_until.enqueue(3)]
    workers.start()
    assert join(results[0], 60) is results[0]
    assert results[0].return_value == [[1], {}]
    assert join(results[1].id, timedelta(minutes=1)).status == "FAILED"
    assert join(UUID(results[2].id), 60).return_value == 3


@both_forms
def test_a_cancel_ends_the_wait(join):
    result = tasks.echo.enqueue()
    waiting = elsewhere(join, result.id, 60)
    wait_for_waiters(1)
    jobs.cancel(result)
    assert waiting.result(30).status == "FAILED"


@both_forms
@pytest.mark.parametrize("timeout", [0, 0.2])
def test_it_times_out_and_leaves_the_job_alone(join, timeout):
    result = tasks.echo.enqueue()
    with pytest.raises(TimeoutError, match=f"{result.id} has not finished in {timeout} s"):
        join(result, timeout)
    assert Job.objects.get().state == "available"


@both_forms
def test_a_job_that_is_gone_or_never_was_raises(join):
    with pytest.raises(TaskResultDoesNotExist):
        join(uuid4(), 60)
    waiting = elsewhere(join, tasks.echo.enqueue(), 60)
    wait_for_waiters(1)
    Job.objects.all().delete()
    with pytest.raises(TaskResultDoesNotExist):
        waiting.result(30)


@both_forms
def test_it_raises_at_once_inside_the_transaction_that_enqueued_the_job(join):
    with transaction.atomic():
        with transaction.atomic():
            result = tasks.echo.enqueue()
        with pytest.raises(RuntimeError, match="inside the transaction that enqueued"):
            join(result, 600)


def test_it_works_inside_another_transaction_that_has_written(workers):
    result = tasks.echo.enqueue()
    with transaction.atomic():
        tasks.echo.enqueue()
        workers.start()
        assert join(result, 60).status == "SUCCESSFUL"


def test_it_raises_in_a_transaction_that_would_never_see_the_finish():
    result = tasks.echo.enqueue()
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        with pytest.raises(RuntimeError, match="REPEATABLE READ"):
            join(result, 600)


def test_it_raises_inside_a_job():
    joins_another.enqueue()
    with pytest.raises(RuntimeError, match="A job cannot call join"):
        run_jobs()


def test_many_waiters_share_each_lookup(monkeypatch):
    results = jobs.enqueue_many(prepare(tasks.echo) for _ in range(200))
    asked = []
    unfinished = joining.watching.unfinished

    def counting(db, ids):
        if len(ids) == len(results):
            asked.append(ids)
            if len(asked) == 5:
                Job.objects.update(state="cancelled", finished_at="2030-01-01T00:00Z")
        return unfinished(db, ids)

    monkeypatch.setattr(joining.watching, "unfinished", counting)

    async def wait_for_all():
        return await asyncio.gather(*(ajoin(result, 60) for result in results))

    with CaptureQueriesContext(connection) as queries:
        assert {result.status for result in async_to_sync(wait_for_all)()} == {"FAILED"}
    # Each waiter reads its result at the start and at the end. In between they all share a lookup.
    assert len(queries) < 3 * len(results)


def test_a_waiter_that_is_cancelled_leaves_nothing_behind():
    result = tasks.echo.enqueue()

    async def give_up():
        waiting = asyncio.ensure_future(ajoin(result, 60))
        while not joining._lookups._job_ids:
            await asyncio.sleep(0.01)
        waiting.cancel()
        await asyncio.wait([waiting])

    async_to_sync(give_up)()
    assert joining._lookups._job_ids == {}


def test_the_immediate_backends_result_is_returned_as_it_is(settings):
    immediate = f"{type(tasks.echo).__module__.rpartition('.')[0]}.backends.immediate"
    settings.TASKS = {"default": {"BACKEND": f"{immediate}.ImmediateBackend"}}
    assert join(tasks.echo.enqueue(1), 0).return_value == [[1], {}]


@pytest.mark.parametrize("timeout", [None, -1, "soon", float("nan")])
def test_a_bad_timeout_is_refused(timeout):
    with pytest.raises(ValueError, match="The timeout of join"):
        join(tasks.echo.enqueue(), timeout)


def test_cancel_and_retry_take_a_result():
    result = tasks.echo.enqueue()
    assert (jobs.cancel(result), jobs.retry(result)) == (True, True)


@pytest.mark.parametrize("call", [jobs.cancel, jobs.retry, lambda job: join(job, 1)])
@pytest.mark.parametrize(
    "job", [None, 7, tasks.echo, prepare(tasks.echo), ["an id"]], ids=lambda job: type(job).__name__
)
def test_anything_but_an_id_or_a_result_is_a_type_error(call, job):
    with pytest.raises(TypeError, match="takes a job's id or its result"):
        call(job)


def test_aenqueue_many_returns_a_result_for_each_prepared_job():
    prepared = [prepare(tasks.echo, number) for number in range(3)]
    assert all(isinstance(each, jobs.Prepared) for each in prepared)
    results = async_to_sync(jobs.aenqueue_many)(prepared)
    assert [result.args for result in results] == [[0], [1], [2]]
    assert Job.objects.count() == 3
