"""The tasks of `jobs` that take steps, sleep or wait."""

import time
from datetime import timedelta
from functools import partial

from benchmarks.programs.journal import async_step, record, step
from jobs import Snooze, current_job, prepare, task

EVENT, MONTH = "go", timedelta(days=30)


@task
def steps(count: int, atomic: bool = False) -> None:
    job = current_job()
    for number in range(count):
        job.step(f"step {number}", partial(step, number), atomic=atomic)


@task
def atomic_steps(count: int) -> None:
    steps.func(count, atomic=True)


@task
async def async_steps(count: int) -> None:
    job = current_job()
    for number in range(count):
        await job.astep(f"step {number}", partial(async_step, number))


@task
def steps_then_resume(count: int) -> None:
    """Writes a line after its last step, both before it gives up its slot and once it is back.

    It snoozes, because a sleep would be one record more than a job may have. A snooze is no
    attempt, so only the last step can tell which run this is: it is not called again.
    """
    called: list[int] = []
    steps.func(count - 1)
    current_job().step("last", lambda: called.append(step(count - 1)))
    record(time.time())
    if called:
        raise Snooze(0)


# These write their line only once their wait is over.


@task
def sleeper() -> None:
    current_job().sleep("a month", MONTH)
    record(time.time())


@task
def parent(due: float) -> None:
    current_job().wait_for_jobs("child", [prepare(sleeper)])
    record(due)


@task
def listener(due: float) -> None:
    """The event's payload is the time at which it was sent."""
    record(current_job().wait_for_event(EVENT, timeout=MONTH))
