"""`on_enqueue` sees every job, and `around_attempt` surrounds every task."""

import asyncio
import json
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest
from asgiref.sync import async_to_sync, sync_to_async
from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.db import connection
from django.utils import timezone, translation

import jobs
from jobs import Middleware, current_job, enqueue_many, prepare, task
from jobs.conf.options import Options
from jobs.models import Job
from jobs.store.connection import CallerConnection
from jobs.testing import run_jobs
from jobs.worker.leader.recurring import Recurring
from tests.project import tasks

pytestmark = pytest.mark.django_db

tenant = ContextVar("tenant", default=None)
events = []


@pytest.fixture(autouse=True)
def clean_slate():
    events.clear()
    token = tenant.set(None)
    yield
    tenant.reset(token)


class Tenants(Middleware):
    def on_enqueue(self, job):
        events.append((job.task, job.queue, job.args, job.kwargs))
        job.meta["tenant"] = job.scope = tenant.get()

    @contextmanager
    def around_attempt(self, job):
        token = tenant.set(job.meta.get("tenant"))
        connection.tenant = tenant.get()
        with connection.cursor() as cursor:
            cursor.execute("SELECT set_config('shop.tenant', %s, false)", [tenant.get()])
        try:
            yield
        finally:
            tenant.reset(token)
            del connection.tenant


class Outer(Middleware):
    @contextmanager
    def around_attempt(self, job):
        events.append(f"{type(self).__name__} begins")
        try:
            yield
        except Exception as error:
            events.append(f"{type(self).__name__} sees {error!r}")
            raise


class Inner(Outer):
    pass


class Swallows(Middleware):
    def around_attempt(self, job):
        return suppress(BaseException)


class FailsBefore(Middleware):
    def around_attempt(self, job):
        raise LookupError("no such tenant")


class FailsAfter(Middleware):
    @contextmanager
    def around_attempt(self, job):
        yield
        raise LookupError("cannot leave")


class Refuses(Middleware):
    def on_enqueue(self, job):
        if job.args == ["bad"]:
            raise PermissionError("over quota")


class Tampers(Middleware):
    def on_enqueue(self, job):
        job.args[0].append("changed")


class SetsWhatItIsTold(Middleware):
    def on_enqueue(self, job):
        setattr(job, *events[0])


class Async(Middleware):
    async def on_enqueue(self, job):
        pass


class Undecorated(Middleware):
    def around_attempt(self, job):
        yield


class ForgetsToReturn(Middleware):
    def around_attempt(self, job):
        suppress(LookupError)


class LikeCelerys(Middleware):
    def on_failure(self, error, task_id):
        pass


class NeedsArguments(Middleware):
    def __init__(self, get_response):
        pass


def tenant_of_session():
    with connection.cursor() as cursor:
        return cursor.execute("SELECT current_setting('shop.tenant')").fetchone()[0]


@task
def whose():
    return [tenant.get(), connection.tenant, tenant_of_session()]


@task
async def whose_async():
    await asyncio.sleep(0.001)
    return [tenant.get(), connection.tenant, await sync_to_async(tenant_of_session)()]


@task(max_attempts=7, aliases=["tests.jobs.former_name"])
def describe():
    job = current_job()
    return [job.task, job.queue, job.meta, job.max_attempts, job.due_at and job.due_at.timestamp()]


@task
def locale():
    return [translation.get_language(), timezone.localtime().strftime("%z")]


@task
async def locale_async():
    return locale.func()


def test_every_way_of_enqueueing_passes_through_on_enqueue(use_middleware):
    use_middleware(Tenants)
    tenant.set("acme")
    tasks.echo.using(queue_name="mail").enqueue(1, a=2)
    async_to_sync(tasks.echo.aenqueue)(2)
    enqueue_many([prepare(tasks.echo, 3)])
    async_to_sync(jobs.aenqueue_many)([prepare(tasks.echo, 4)])
    prepare(tasks.echo, 6).after(prepare(tasks.echo, 5)).enqueue()
    assert events[0] == ("tests.project.tasks.echo", "mail", [1], {"a": 2})
    assert [args for _, _, args, _ in events] == [[n] for n in range(1, 7)]
    assert [json.loads(job.meta) for job in Job.objects.all()] == [{"tenant": "acme"}] * 6


def test_a_tick_does_not_pass_through_on_enqueue(use_middleware, recurring):
    use_middleware(Tenants)
    path = recurring(every=3600).module_path
    for _ in range(2):
        list(Recurring(CallerConnection(), Options()).run())
    assert (Job.objects.get(task=path).meta, events) == (None, [])


def test_if_on_enqueue_raises_no_job_of_the_call_is_enqueued(use_middleware):
    use_middleware(Refuses)
    with pytest.raises(PermissionError, match="over quota"):
        enqueue_many([prepare(tasks.echo, "good"), prepare(tasks.echo, "bad")])
    assert not Job.objects.exists()


def test_on_enqueue_cannot_change_the_arguments(use_middleware):
    use_middleware(Tampers)
    tasks.echo.enqueue(given := ["as given"])
    assert run_jobs()[0].args == [given] == [["as given"]]


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("meta", {"big": "x" * 8192}, "meta: larger than 8 kB"),
        ("meta", {"when": timedelta(1)}, r"meta\['when'\]"),
        ("meta", {"number": float("nan")}, r"meta\['number'\]"),
        ("meta", ["list"], "must be a dict"),
        ("scope", object(), "scope must be a string"),
    ],
)
def test_a_bad_meta_or_scope_is_refused_with_its_cause(use_middleware, name, value, message):
    use_middleware(SetsWhatItIsTold)
    events.append((name, value))
    with pytest.raises(TypeError, match=message):
        tasks.echo.enqueue()
    assert not Job.objects.exists()


def test_jobs_are_duplicates_only_within_one_scope(use_middleware):
    use_middleware(Tenants)
    ids = []
    for name in ("acme", "zenith", None, "acme", None):
        tenant.set(name)
        ids.append(tasks.unique.enqueue("report").id)
    assert len(set(ids)) == 3
    assert (ids[3], ids[4]) == (ids[0], ids[2])


def test_meta_is_no_part_of_a_unique_key_and_scope_none_of_a_limit_key(use_middleware):
    use_middleware(SetsWhatItIsTold)
    for value in ("a", "b"):
        events[:] = [("meta", {"request": value})]
        tasks.unique.enqueue("report")
        events[:] = [("scope", value)]
        tasks.one_per_key.enqueue("key")
    assert Job.objects.exclude(unique_key=None).count() == 1
    assert len(set(Job.objects.exclude(limit_key=None).values_list("limit_key"))) == 1


@pytest.mark.parametrize("task", [whose, whose_async], ids=["plain", "async"])
def test_a_task_sees_what_around_attempt_has_set_under_run_jobs(use_middleware, task):
    use_middleware(Tenants)
    tenant.set("acme")
    task.enqueue()
    tenant.set(None)
    assert run_jobs()[0].return_value == ["acme"] * 3


def test_tasks_that_share_a_process_each_see_their_own_tenant(workers, use_middleware):
    paths, expected = use_middleware(Tenants), {}
    for number in range(60):
        tenant.set(f"tenant {number}")
        expected[[whose, whose_async][number % 2].enqueue().id] = [tenant.get()] * 3
    workers.burst("--concurrency=6", "--processes=1", MIDDLEWARE=paths)
    assert {str(job.id): json.loads(job.result) for job in Job.objects.all()} == expected


def test_the_first_middleware_is_outermost_and_each_sees_the_tasks_error(use_middleware):
    use_middleware(Outer, Inner)
    tasks.fail.enqueue()
    run_jobs(raise_errors=False)
    assert events == [
        "Outer begins",
        "Inner begins",
        "Inner sees ValueError('boom')",
        "Outer sees ValueError('boom')",
    ]


def test_middleware_cannot_swallow_an_error_or_a_snooze(use_middleware):
    use_middleware(Outer, Swallows)
    tasks.fail.enqueue()
    tasks.snooze.enqueue(60)
    run_jobs(raise_errors=False)
    assert sorted(Job.objects.values_list("state", flat=True)) == ["retryable", "scheduled"]
    assert "Outer sees ValueError('boom')" in events


def test_middleware_cannot_swallow_a_timeout(workers):
    result = tasks.overrun.enqueue("sleep")
    workers.burst(MIDDLEWARE=[f"{__name__}.Swallows"])
    assert workers.wait_for_state(result, "failed").error_type == "jobs.exceptions.TimedOut"


@pytest.mark.parametrize("middleware", [FailsBefore, FailsAfter])
def test_an_error_of_the_middleware_is_the_attempts(use_middleware, middleware):
    use_middleware(middleware)
    tasks.echo.enqueue()
    [result] = run_jobs(raise_errors=False)
    assert (result.status, result.errors[0].exception_class) == ("READY", LookupError)
    assert "in around_attempt" in result.errors[0].traceback


def test_middleware_that_returns_no_context_manager_is_named(use_middleware):
    use_middleware(ForgetsToReturn)
    tasks.echo.enqueue()
    with pytest.raises(TypeError, match=r"ForgetsToReturn\.around_attempt must return a context"):
        run_jobs()


def test_the_current_job_describes_itself(use_middleware):
    use_middleware(Tenants)
    tenant.set("acme")
    due_at = timezone.now() + timedelta(hours=1)
    describe.using(queue_name="mail", run_after=due_at).enqueue()
    Job.objects.update(task="tests.jobs.former_name")
    [result] = run_jobs(include_scheduled=True)
    assert result.return_value[:4] == [f"{__name__}.describe", "mail", {"tenant": "acme"}, 7]
    assert result.return_value[4] == pytest.approx(due_at.timestamp(), abs=1e-3)
    assert describe.call() == [None, None, {}, 1, None]


BAD_SETTINGS = [
    ("shop.missing.Tenants", "must be a list of dotted paths"),
    (["shop.missing.Tenants"], "'shop.missing.Tenants' cannot be imported"),
    ([f"{__name__}.tenant_of_session"], "is not a class"),
    (["django.middleware.common.CommonMiddleware"], "is not a subclass of jobs.Middleware"),
    ([f"{__name__}.NeedsArguments"], "takes no arguments"),
    ([f"{__name__}.LikeCelerys"], "must define on_failure with one parameter after self"),
    ([f"{__name__}.Async"], "must define on_enqueue with a plain def"),
    ([f"{__name__}.Undecorated"], "needs @contextmanager"),
    ([f"{__name__}.Outer"] * 2, "is listed twice"),
]


@pytest.mark.parametrize(("setting", "message"), BAD_SETTINGS)
def test_bad_middleware_is_a_checks_error_and_no_job_goes_without_it(use_options, setting, message):
    use_options(MIDDLEWARE=setting)
    [error] = [each for each in checks.run_checks() if each.id == "jobs.E006"]
    assert message in error.msg
    with pytest.raises(ImproperlyConfigured, match=message):
        tasks.echo.enqueue()


@pytest.mark.parametrize("flags", [[], ["--skip-checks"]], ids=["checks", "no checks"])
def test_a_worker_with_a_wrong_path_exits_once_and_touches_no_job(workers, flags):
    tasks.echo.enqueue()
    worker = workers.start(*flags, MIDDLEWARE=["shop.missing.Tenants"])
    assert worker.wait() == 1
    assert worker.output.count("'shop.missing.Tenants' cannot be imported") == 1
    assert Job.objects.get().attempt == 0


@pytest.mark.parametrize("task", [locale, locale_async], ids=["plain", "async"])
def test_the_language_and_the_time_zone_travel(workers, use_middleware, task):
    task.enqueue()  # From before the middleware was there.
    paths = use_middleware("jobs.contrib.locale.LocaleMiddleware")
    for language, zone in [
        ("de", ZoneInfo("Asia/Tokyo")),
        ("pt-br", timezone.get_fixed_timezone(-210)),
        (None, timezone.get_fixed_timezone(0)),
    ]:
        with translation.override(language), timezone.override(zone):
            task.enqueue()
    task.enqueue()
    workers.burst(MIDDLEWARE=paths)
    assert [json.loads(job.result) for job in Job.objects.order_by("id")] == [
        ["en-us", "+0000"],
        ["de", "+0900"],
        ["pt-br", "-0330"],
        [None, "+0000"],
        ["en-us", "+0000"],
    ]
