"""The soak's jobs. Each run writes to the ledger when it starts, as it goes, and when it ends."""

import asyncio
import os
import secrets
import time
from contextlib import contextmanager
from functools import partial

from django.db import connection

from jobs import PermanentError, current_job, task
from tests.project.tasks import at_once, note


@contextmanager
def recorded():
    """Gives what the job returns, which tells whose outcome the queue has kept."""
    run = secrets.token_hex(6)
    note("start", run=run, supervisor=os.getppid(), at=time.monotonic())
    try:
        yield run
    finally:
        note("end", run=run, at=time.monotonic())


def after_failure(result):
    note("hook", failed=result.id, status=result.status, run=None)


# Any of them may fail by being abandoned too often. Only `quick` has no hook, like most jobs.
hooked = partial(task, on_failure=after_failure)


@task
def quick():
    with recorded() as run:
        return run


@hooked()
async def asynchronous():
    with recorded() as run:
        await asyncio.sleep(0.002)
        return run


@hooked()
def slow(seconds):
    with recorded() as run:
        for _ in range(round(seconds / 0.05)):
            time.sleep(0.05)
            note("alive", run=run, at=time.monotonic())  # a run that is killed writes no end
        return run


@hooked(backoff=at_once, max_attempts=10_000)
def querying():
    with recorded() as run, connection.cursor() as cursor:
        cursor.execute("SELECT pg_sleep(0.002)")
        return run


@hooked(backoff=at_once)
def flaky():
    with recorded() as run:
        if current_job().attempt == 1:
            raise ValueError("not the first time")
        return run


@hooked(max_running=4, limit_key=lambda key: key)
def limited(key):
    with recorded() as run:
        return run


@hooked()
def doomed():
    with recorded():
        raise PermanentError("as planned")
