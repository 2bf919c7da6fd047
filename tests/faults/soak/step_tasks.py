"""The soak's jobs with steps, which move money between accounts.

Each follows a *script*: its steps and waits in order, each as a kind, a name and one argument. A
*move* is a source account, a target account and an amount.
"""

import asyncio
import time
from contextlib import contextmanager, suppress
from functools import partial

from jobs import EventTimeout, current_job, prepare
from tests.faults.looking import sql
from tests.faults.soak.tasks import hooked, recorded
from tests.project.tasks import at_once, note

WRITE_TRANSFER = "INSERT INTO soak_transfer"
HEAD_START = (
    0.03  # In which the sender of an event can begin its transaction, before the wait does.
)

# The faults break their connections, and that should fail none of them for good.
persistent = partial(hooked, backoff=at_once, max_attempts=10_000)


def transfer(name, move):
    """This is not safe to repeat, and no constraint keeps it from being repeated."""
    source, target, amount = move
    sql(f"{WRITE_TRANSFER} VALUES (%s, %s, %s, %s, %s)", [current_job().id, name, *move])
    for account, change in sorted([(source, -amount), (target, amount)]):  # So none deadlock.
        sql("UPDATE soak_account SET balance = balance + %s WHERE id = %s", [change, account])
    sql("SELECT pg_sleep(0.02)")  # Faults should meet open transactions.


@persistent(atomic=True)
def pay(move, parent=None, wait=None, number=None):
    with recorded() as run:
        transfer("pay", move)
        return run


@persistent()
def follow(script):
    job = current_job()
    with recorded() as run:
        for kind, name, argument in script:
            if kind == "transfer":
                job.step(name, partial(transfer, name, argument), atomic=True)
                continue
            with _noted_wait(name) as answer:
                if kind == "sleep":
                    job.sleep(name, argument)
                elif kind == "children":
                    answer += _ids_and_statuses(job.wait_for_jobs(name, _payments(name, argument)))
                else:
                    time.sleep(HEAD_START)
                    answer.append(job.wait_for_event(name, argument))
        return run


@persistent()
async def follow_async(script):
    job = current_job()
    with recorded() as run:
        for kind, name, argument in script:
            if kind == "transfer":
                await job.astep(name, partial(transfer, name, argument), atomic=True)
                continue
            with _noted_wait(name) as answer:
                if kind == "sleep":
                    await job.asleep(name, argument)
                elif kind == "children":
                    results = await job.await_for_jobs(name, _payments(name, argument))
                    answer += _ids_and_statuses(results)
                else:
                    await asyncio.sleep(HEAD_START)
                    answer.append(await job.await_for_event(name, argument))
        return run


@contextmanager
def _noted_wait(name):
    """Gives a list for what the wait returns. It stays empty after a sleep or a timeout."""
    note("wait", run=None, name=name)
    answer = []
    with suppress(EventTimeout):
        yield answer
    note("wait over", run=None, name=name, answer=answer)


def _payments(wait, moves):
    return [prepare(pay, move, current_job().id, wait, n) for n, move in enumerate(moves)]


def _ids_and_statuses(results):
    return [[result.id, result.status] for result in results]
