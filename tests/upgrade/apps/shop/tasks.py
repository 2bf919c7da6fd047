"""Tasks that end in every possible way. Those that need to, behave once the gate "go" is open."""

import os
import signal
from datetime import timedelta

from jobs import PermanentError, Snooze, current_job, task
from shop.ledger import is_open, note, wait_at


@task
def echo(*args, **kwargs):
    note("start")
    return [args, kwargs]


@task
def collect():
    note("start")
    return [result.return_value for result in current_job().upstream]


@task
def hold():
    note("start")
    current_job().set_progress(1, 2, "holding")
    wait_at("go")


@task(max_attempts=1, timeout=0.2)
def overrun():
    wait_at("never")


@task(backoff=lambda failures, error: timedelta(days=1))
def fail_for_now():
    note("start")
    if not is_open("go"):
        raise ConnectionError("The partner is down.")


@task
def fail_for_good():
    note("start")
    if not is_open("go"):
        raise PermanentError("The order was deleted.")
    return "mended"


@task
def snooze():
    note("start")
    if not is_open("go"):
        raise Snooze(timedelta(days=1))


@task
def crash():
    os.kill(os.getpid(), signal.SIGKILL)


@task
def return_an_object():
    return object()


@task
def return_too_much():
    return "x" * 2**21


if "SHOP_LACKS_A_TASK" not in os.environ:

    @task
    def newly_deployed():
        note("start")


@task(unique=True)
def reindex(order, deep=False):
    note("start")


@task(unique=lambda account, *args: {account, "accounts"})
def refresh(account, reason):
    note("start")


@task(max_running=1, limit_key=lambda account: account)
def export(account):
    note("start")
    wait_at("go")


@task(rate_limit="1/d")
def call_partner():
    note("start")


@task(every=timedelta(days=1))
def daily():
    note("start")


@task(cron="30 2 29 2 *", cron_timezone="Europe/Berlin")
def on_leap_days():
    note("start")
