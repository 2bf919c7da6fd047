"""The soak's jobs. Each run writes to the ledger when it starts, as it goes, and when it ends."""

import asyncio
import os
import secrets
import time
from contextlib import contextmanager
from functools import partial

from django.db import connection

from jobs import Limit, PermanentError, current_job, task
from jobs.attempt.steps.exits import Exit
from tests.faults.soak.plan import MAX_RUNNING, STARTS_A_SECOND
from tests.project.tasks import at_once, note


@contextmanager
def recorded(**facts):
    """Gives what the job returns, which tells whose outcome the queue has kept."""
    run = secrets.token_hex(6)
    note("start", run=run, supervisor=os.getppid(), at=time.monotonic(), facts=facts)
    try:
        yield run
    except Exit:
        note("suspended", run=run, at=time.monotonic())
        raise
    finally:
        note("end", run=run, at=time.monotonic())


def work_for(seconds, **facts):
    with recorded(**facts) as run:
        for _ in range(round(seconds / 0.05)):
            time.sleep(0.05)
            note("alive", run=run, at=time.monotonic())  # a run that is killed writes no end
        return run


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
    return work_for(seconds)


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


@hooked(fair_key=lambda tenant: tenant)
def for_tenant(tenant):
    return work_for(0)


def its_account(account, tenant):
    return account


def its_tenant(account, tenant):
    return tenant


BANK = Limit("bank", max_running=MAX_RUNNING, key=its_account)
POST = Limit("post", rate=f"{STARTS_A_SECOND}/s", key=its_account)


@hooked(limit=BANK, fair_key=its_tenant)
def charge(account, tenant):
    return work_for(0.1, bank=account)


@hooked(limit=BANK)
def refund(account, tenant):
    return work_for(0.05, bank=account)


@hooked(limit=POST, fair_key=its_tenant, takes_context=True)
def letter(context, account, tenant):
    return _post(context, account)


@hooked(limit=POST, takes_context=True)
def parcel(context, account, tenant):
    return _post(context, account)


def _post(context, account):
    """A rate counts claims. A frozen worker may call a task any time after it has claimed it."""
    return work_for(0, post=account, claimed=context.task_result.last_attempted_at.timestamp())


@hooked(debounce=0.15, max_delay=0.4, unique=lambda document, edit: document)
def reindex(document, edit):
    return work_for(0.05, edit=edit)


@hooked(takes_context=True)
def report(context, schedule):
    return work_for(0, schedule=schedule, enqueued=context.task_result.enqueued_at.timestamp())
