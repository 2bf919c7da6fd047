"""Tasks for the queue's tests. Those that run in real workers tell of themselves by `note`."""

import asyncio
import ctypes
import json
import os
import signal
import sys
import time
from datetime import timedelta
from pathlib import Path

from django.db import connection, transaction

from jobs import Limit, PermanentError, Snooze, current_job, task
from jobs.definition.tasks_api import task as django_task


def note(event, **details):
    """Append a line to the test's ledger, in one write so that processes cannot interleave."""
    if folder := os.environ.get("TEST_FOLDER"):
        job = current_job()
        entry = {"event": event, "job": job.id, "attempt": job.attempt, "pid": os.getpid()}
        line = json.dumps(entry | {"at": time.time()} | details) + "\n"
        with open(Path(folder, "ledger"), "ab", buffering=0) as ledger:
            ledger.write(line.encode())


def is_open(gate):
    return Path(os.environ["TEST_FOLDER"], f"gate-{gate}").exists()


def pass_gate(gate):
    note("start", gate=gate)
    try:
        while not is_open(gate):
            time.sleep(0.01)
    finally:
        note("end", gate=gate)
    return gate


def at_once(failures, error):
    return timedelta(0)


ERRORS_TO_RAISE = []


def do_as_told(*args):
    if ERRORS_TO_RAISE:
        raise ERRORS_TO_RAISE.pop(0)


@django_task
def echo(*args, **kwargs):
    note("start", args=args)
    return [args, kwargs]


@django_task
async def echo_async(value):
    await asyncio.sleep(0)
    return value


@django_task(takes_context=True)
def with_context(context, value):
    return [context.attempt, context.task_result.id, context.task_result.status, value]


@task
def gated(gate="go"):
    return pass_gate(gate)


@task
def fail(message="boom"):
    note("start")
    raise ValueError(message)


@task(max_attempts=3, backoff=at_once)
def fail_until(attempt):
    if current_job().attempt < attempt:
        raise ValueError(f"not before attempt {attempt}")
    return current_job().attempt


@task
def give_up():
    raise PermanentError("no such address")


@task
def snooze(seconds):
    note("start")
    raise Snooze(timedelta(seconds=seconds))


@task
def unstorable(kind):
    note("start")
    return {"nan": float("nan"), "object": object(), "huge": "x" * 2**21}[kind]


@task(max_attempts=1)
def call_exit():
    sys.exit(3)


@task
def segfault():
    note("start")
    signal.raise_signal(signal.SIGSEGV)  # With os.kill, this thread could return first.


@task
def sleep(seconds):
    note("start")
    try:
        time.sleep(seconds)
    finally:
        note("end")


@task(timeout=timedelta(seconds=2), max_attempts=1)
def overrun(how):
    note("start")
    try:
        if how == "sleep":
            time.sleep(600)
        elif how == "python":
            while True:
                pass
        elif how == "c":
            sum(range(10**14))  # never looks at signals, and keeps the GIL
        elif how == "sql":
            with transaction.atomic(), connection.cursor() as cursor:
                cursor.execute("CREATE TABLE half_done (); SELECT pg_sleep(600)")
    finally:
        note("end")


@task(timeout=timedelta(seconds=2), max_attempts=1)
async def overrun_async():
    try:
        await asyncio.sleep(600)
    finally:
        note("end")


@task
def hold_gil(seconds):
    note("start")
    ctypes.PyDLL(None).sleep(seconds)


@task
def cooperate(then):
    note("start")
    while not current_job().stop_requested:
        time.sleep(0.01)
    if then == "snooze":
        raise Snooze(timedelta(0))
    return "stopped early"


@task
def report_progress(gate="go"):
    with transaction.atomic():
        current_job().set_progress(1, 4, "first")
        pass_gate(gate)
        current_job().set_progress(4, 4, "last")


@task(aliases=["tests.project.old_home.renamed"])
def renamed():
    return "found"


@task
def collect():
    note("start")
    return [r.return_value if r.status == "SUCCESSFUL" else None for r in current_job().upstream]


@task(unique=True)
def unique(name, flavour="plain"):
    note("start", name=name)
    return name


@task(unique=lambda user, reason: user)
def unique_by_user(user, reason):
    return reason


@task(max_running=2, limit_key=lambda key, gate="go": key)
def two_per_key(key, gate="go"):
    return pass_gate(gate)


@task(max_running=1, limit_key=lambda key, gate="go": key)
def one_per_key(key, gate="go"):
    return pass_gate(gate)


@task(rate_limit="5/s")
def five_a_second():
    note("start")


@task(rate_limit="2/h", limit_key=lambda key: key)
def two_an_hour(key):
    note("start", key=key)


@task(fair_key=lambda key, **kwargs: key)
def for_tenant(key, **kwargs):
    note("start", args=[key])


VENDOR = Limit("vendor", max_running=2)


@task(limit=VENDOR, fair_key=lambda key: key)
def vendor_for_tenant(key):
    note("start", args=[key])
