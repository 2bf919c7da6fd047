"""The tasks of `jobs` that take steps."""

import time
from functools import partial

from benchmarks.programs.journal import async_step, record, step
from jobs import Snooze, current_job, task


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

    It snoozes, because a sleep would be one record more than a job may have.
    """
    steps.func(count)
    record(time.time())
    if current_job().attempt == 1:
        raise Snooze(0)
