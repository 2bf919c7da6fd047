"""Each time that a job fails for good, each of its `on_failure` hooks gets exactly one job."""

import asyncio
import signal
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

import jobs
from jobs import Middleware, PermanentError, current_job, task
from jobs.conf.options import Options
from jobs.models import Job, Worker
from jobs.store.connection import CallerConnection
from jobs.testing import run_jobs
from jobs.worker.leader.cleaner import Cleaner
from tests.jobs.test_middleware import Tenants, tenant
from tests.project import tasks

pytestmark = pytest.mark.django_db

HOOK_TASK = "jobs.tasks.on_failure"
calls = []


@pytest.fixture(autouse=True)
def no_calls():
    calls.clear()


def remember(result):
    calls.append((result, current_job().meta, tenant.get()))
    tasks.note("hook", failed=result.id, error=result.errors[-1].exception_class.__name__)
    return object()  # What a hook returns does not matter.


async def remember_async(result):
    await asyncio.sleep(0)
    remember(result)


def broken(result):
    raise PermanentError("the hook is broken")


class Reports(Middleware):
    def on_failure(self, result):
        calls.append(f"reported {result.id}")


@task(max_attempts=2, backoff=tasks.at_once, on_failure=remember)
def fail_until(attempt):
    if current_job().attempt < attempt:
        raise ValueError(f"attempt {current_job().attempt}")
    return "done"


@task(max_attempts=1, on_failure=remember_async)
def with_async_hook():
    raise ValueError


@task(max_attempts=1, on_failure=broken)
def with_broken_hook():
    raise ValueError


@task(max_attempts=1, timeout=2, on_failure=remember)
def die_of(cause):
    if cause == "crash":
        signal.raise_signal(signal.SIGSEGV)
    return {
        "timeout": lambda: tasks.overrun.func("sleep"),
        "kill": lambda: tasks.overrun.func("c"),
        "result": object,
    }[cause]()


@task(on_failure=remember)
def held():
    tasks.pass_gate("go")


def run(times=1):
    for _ in range(times):
        run_jobs(raise_errors=False)


def hook_jobs():
    return Job.objects.filter(task=HOOK_TASK)


def test_the_hook_is_called_only_after_the_last_attempt():
    result = fail_until.enqueue(9)
    run()
    assert not hook_jobs().exists()
    run(3)
    [(seen, _, _)] = calls
    assert (seen.id, seen.status, seen.args, seen.attempts) == (result.id, "FAILED", [9], 2)
    assert "attempt 2" in seen.errors[-1].traceback
    assert hook_jobs().get().state == "completed"


def test_a_job_that_completes_or_is_cancelled_has_no_hook():
    fail_until.enqueue(2)
    jobs.cancel(fail_until.enqueue(9))
    run(2)
    assert sorted(Job.objects.values_list("state", flat=True)) == ["cancelled", "completed"]


def test_each_failure_after_a_retry_has_a_hook_of_its_own():
    result = fail_until.enqueue(9)
    run(2)
    jobs.retry(result)
    run()
    assert [seen.attempts for seen, _, _ in calls] == [2, 3]


def test_the_hooks_job_takes_the_queue_the_priority_and_the_meta(use_middleware):
    use_middleware(Tenants)
    token = tenant.set("acme")
    fail_until.using(queue_name="mail", priority=7).enqueue(9)
    tenant.reset(token)
    run(2)
    assert hook_jobs().values_list("queue", "priority").get() == ("mail", 7)
    assert calls[0][1:] == ({"tenant": "acme"}, "acme")


def test_a_hook_may_be_async():
    result = with_async_hook.enqueue()
    run()
    assert [seen.id for seen, _, _ in calls] == [result.id]


def test_a_hook_that_fails_has_no_hook_and_does_not_stop_the_others(use_middleware):
    use_middleware(Reports)
    result = with_broken_hook.enqueue()
    run(2)
    assert calls == [f"reported {result.id}"]
    assert sorted(hook_jobs().values_list("state", flat=True)) == ["completed", "failed"]


def test_a_pattern_for_all_tasks_leaves_the_hooks_job_alone(use_options):
    use_options(TASK_OPTIONS={"*": {"max_attempts": 1, "on_failure": lambda result: 1 / 0}})
    tasks.fail.enqueue()
    run()
    assert hook_jobs().get().state == "retryable"


def test_whether_a_job_has_hooks_is_decided_at_enqueue(use_options):
    tasks.give_up.enqueue()
    use_options(TASK_OPTIONS={"*.give_up": {"on_failure": f"{__name__}.remember"}})
    later = tasks.give_up.enqueue()
    run()
    assert [seen.id for seen, _, _ in calls] == [later.id]


def test_a_hook_that_this_code_lacks_waits_for_code_that_has_it(use_middleware):
    use_middleware(Reports)
    result = tasks.give_up.enqueue()
    use_middleware()
    run()
    assert hook_jobs().get().state == "retryable"
    use_middleware(Reports)
    run_jobs(include_scheduled=True)
    assert calls == [f"reported {result.id}"]


@pytest.fixture
def hook_that_is_late(use_options):
    """A failed job whose hook has not been called yet. Calling the fixture's function calls it."""
    result = fail_until.enqueue(3)
    use_options(TASK_OPTIONS={"*.fail_until": {"on_failure": None}})
    run(2)

    def call_hook():
        use_options()
        run_jobs(include_scheduled=True)

    return result, call_hook


def test_the_hook_sees_the_result_as_it_failed_though_a_retry_has_completed(hook_that_is_late):
    result, call_hook = hook_that_is_late
    jobs.retry(result)
    run()
    assert Job.objects.get(id=result.id).state == "completed"
    call_hook()
    [(seen, _, _)] = calls
    assert (seen.status, seen.attempts, len(seen.errors)) == ("FAILED", 2, 2)


def test_the_cleaner_keeps_a_failed_job_until_its_hook_has_seen_it(hook_that_is_late):
    result, call_hook = hook_that_is_late
    failed = Job.objects.filter(id=result.id)
    failed.update(finished_at=timezone.now() - timedelta(days=30))
    list(Cleaner(CallerConnection(), Options()).run())
    call_hook()
    assert [seen.id for seen, _, _ in calls] == [result.id]
    list(Cleaner(CallerConnection(), Options()).run())
    assert not failed.exists()


def hooks_called(workers):
    return sorted((note["failed"], note["error"]) for note in workers.notes("hook"))


def test_a_timeout_a_kill_a_crash_and_a_bad_result_each_have_one_hook(workers):
    errors = {
        "timeout": "TimedOut",
        "kill": "TimedOut",
        "crash": "Abandoned",
        "result": "UnstorableValue",
    }
    expected = sorted((die_of.enqueue(cause).id, error) for cause, error in errors.items())
    workers.burst("--concurrency=4")
    assert hooks_called(workers) == expected


def test_the_rescuer_enqueues_the_hook_of_a_dead_workers_job(workers):
    result = held.enqueue()
    doomed = workers.start()
    workers.wait_for_start(result)
    doomed.kill()
    Worker.objects.update(heartbeat_at=timezone.now() - timedelta(hours=1))
    for _ in range(2):
        workers.start(MAX_AUTO_RETRIES=0, HEARTBEAT_STALE_AFTER=4, RESCUER_INTERVAL=0.2)
    workers.wait_until(hook_jobs().filter(state="completed").exists)
    assert hooks_called(workers) == [(result.id, "Abandoned")]
    assert hook_jobs().count() == 1


def test_a_job_does_not_become_failed_without_its_hook(workers):
    result = with_async_hook.enqueue()
    with connection.cursor() as cursor:
        cursor.execute(
            f"ALTER TABLE jobs_job ADD CONSTRAINT no_hooks CHECK (task <> '{HOOK_TASK}')"
        )
        try:
            workers.start().wait_for("no_hooks")
            assert Job.objects.get().state == "running"
        finally:
            cursor.execute("ALTER TABLE jobs_job DROP CONSTRAINT no_hooks")
    workers.wait_until(lambda: hooks_called(workers) == [(result.id, "ValueError")])
