import asyncio
import logging
import threading
import time
from contextlib import contextmanager
from subprocess import CalledProcessError
from urllib.parse import urlsplit

import sentry_sdk
from asgiref.sync import sync_to_async
from django.utils.functional import SimpleLazyObject
from opentelemetry import baggage, trace

from jobs import Middleware, current_job, task
from jobs.contrib.otel import OpenTelemetryMiddleware
from jobs.contrib.sentry import SentryMiddleware
from tests.project.tasks import echo, note, segfault

logger = logging.getLogger(__name__)


class WithMonitors(SentryMiddleware):
    cron_monitors = True


class CarriesAToken(Middleware):
    def on_enqueue(self, job):
        job.meta["session_token"] = "".join(reversed("atem-ni-terces"))


class Refuses(Middleware):
    def on_enqueue(self, job):
        raise PermissionError(f"not with {job.args}")


class Breaks(Middleware):
    @contextmanager
    def around_attempt(self, job):
        raise LookupError("no such tenant")
        yield


class Account:
    def __init__(self, code):
        self.code = code

    def __repr__(self):
        return f"<Account {self.code}>"


@task(max_attempts=1)
def sign_in(user, password):
    url = f"https://example.com/{user}/{password}"
    account, loop = Account(password), []
    loop.append(loop)
    carried = list(current_job().meta.values())
    otp = "".join(reversed("lacol-terces"))  # noqa: F841
    sentry_sdk.add_breadcrumb(message=f"calling {url}", data={"account": account})
    sentry_sdk.set_context("call", {"account": account, "loop": loop})
    sentry_sdk.set_extra("carried", carried)
    sentry_sdk.set_tag("url", url)
    logger.error("%s could not use passphrase=%s", account, "".join(reversed("gol-terces")))
    try:
        raise KeyError(password)
    except KeyError as error:
        raise ValueError(f"{user} was refused at {url}") from error


def complain(result):
    given = result.args
    raise RuntimeError(f"cannot clean up after {given}")


@task(max_attempts=1, on_failure=complain)
def with_a_broken_hook(password):
    raise ValueError


@task(max_attempts=1)
def log_and_raise():
    try:
        raise ValueError("boom")
    except ValueError:
        logger.exception("It went wrong.")
        raise


@task(max_attempts=1)
def hold_odd_things():
    results = [sign_in.using(queue_name="paused").enqueue("bob", "".join(reversed("rehto-terces")))]
    sentry_sdk.set_extra("results", results)
    sentry_sdk.set_extra("user", SimpleLazyObject(lambda: 1 / 0))
    raise ValueError


def crash(result):
    segfault.func()


@task(max_attempts=1, on_failure=crash)
def with_a_hook_that_crashes():
    raise ValueError


class FlushesSlowly(OpenTelemetryMiddleware):
    def _flush(self, timeout):
        time.sleep(600)


@task(max_attempts=1)
async def fail_async():
    await asyncio.sleep(0)
    raise ValueError("boom")


def leave_marks(name):
    sentry_sdk.set_tag(f"mark_{name}", name)
    sentry_sdk.set_user({"id": name})
    sentry_sdk.add_breadcrumb(category="mark", message=name)


ALL_RUNNING = threading.Barrier(4)


@task(max_attempts=1)
def mark_and_fail(name):
    leave_marks(name)
    ALL_RUNNING.wait(60)
    raise ValueError(name)


@task(max_attempts=1)
async def mark_and_fail_async(name):
    leave_marks(name)
    await sync_to_async(ALL_RUNNING.wait)(60)
    raise ValueError(name)


@task
def with_inner_span():
    with trace.get_tracer(__name__).start_as_current_span("inner"):
        echo.enqueue()
    return baggage.get_baggage("plan")


@task
async def with_inner_span_async():
    await asyncio.sleep(0)
    with trace.get_tracer(__name__).start_as_current_span("inner"):
        note("start")


@task(max_attempts=1)
def dump(url):
    stored = "".join(reversed("tluav-terces"))
    try:
        raise CalledProcessError(1, ["pg_dump", "--password", stored])
    except CalledProcessError as error:
        raise ValueError(f"neither {stored} nor {urlsplit(url).password} works") from error


@task
def repeat_a_steps_secret():
    raise ValueError(current_job().step("sign in", lambda: {"token": "t0p"[::-1]})["token"])
