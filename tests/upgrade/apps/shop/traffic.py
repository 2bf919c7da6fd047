"""Producers for a rolling deploy, and their tasks. A job that has run notes so in the ledger."""

import time
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from jobs import cancel, current_job, enqueue_many, prepare, task
from jobs.models import Job
from shop.ledger import is_open, note, wait_at

MAX_RUNNING = 3
STARTS_A_DAY = 5
STARTS_A_SECOND = 4


@task
def plain():
    current_job().set_progress(1, 1)
    note("done")


@task(unique=True)
def unique():
    note("done")


@task(backoff=lambda failures, error: timedelta(milliseconds=1))
def fail_once():
    if current_job().attempt == 1:
        raise ConnectionError("The partner is down.")
    note("done")


@task(max_running=1, rate_limit="1000/s")
def one_at_a_time():
    note("done")


@task(max_running=MAX_RUNNING)
def limited():
    note("enter")
    wait_at("limit")
    time.sleep(0.01)  # So that jobs overlap as far as the limit lets them.
    note("leave")
    note("done")


@task(rate_limit=f"{STARTS_A_DAY}/d")
def rationed():
    note("rationed")


@task(rate_limit=f"{STARTS_A_SECOND}/s", takes_context=True)
def paced(context):
    note("paced", claimed=context.task_result.last_attempted_at.timestamp())
    wait_at("pace")


@task(max_running=1)
def alone():
    wait_at("alone")
    note("alone")


def enqueue(name, count):
    return [result.id for result in enqueue_many(prepare(globals()[name]) for _ in range(count))]


def produce():
    """Enqueue round after round until the gate "stop" opens.

    A round takes jobs through most of the queue's statements, and ends when the cleaner has
    deleted them all.
    """
    while not is_open("stop"):
        results = _enqueue_round()
        note("enqueued", ids=[result.id for result in results])
        cancelled = plain.using(run_after=timezone.now() + timedelta(days=1)).enqueue()
        cancelled.refresh()
        assert cancel(cancelled.id)
        while Job.objects.filter(id__in=[each.id for each in [*results, cancelled]]).exists():
            time.sleep(0.05)
        note("round")


def _enqueue_round():
    first = prepare(plain)
    with transaction.atomic():
        results = [unique.enqueue(), unique.enqueue(), fail_once.enqueue()]
    results += enqueue_many([first, prepare(plain).after(first)])
    return results + enqueue_many(prepare(one_at_a_time) for _ in range(2))
