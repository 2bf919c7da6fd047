"""On uvloop, since the records of both kinds of task are written on its worker's event loop."""

import asyncio
from collections.abc import Iterable
from functools import partial

import uvloop
from django.core.management import call_command
from django.tasks import task
from django_absurd import aget_absurd_context, get_absurd_context

from benchmarks.programs.journal import async_step, step
from benchmarks.programs.tasks_api import install

__all__ = ["enqueue_each", "install", "work"]


@task
def steps(count: int) -> None:
    context = get_absurd_context()
    for number in range(count):
        context.step(f"step {number}", partial(step, number))


@task
async def async_steps(count: int) -> None:
    context = aget_absurd_context()
    for number in range(count):
        await context.step(f"step {number}", partial(async_step, number))


TASKS = {"steps": steps, "async_steps": async_steps}


def work(processes: int, slots: int) -> None:
    asyncio.set_event_loop_policy(uvloop.EventLoopPolicy())
    call_command("absurd_worker", concurrency=slots)


def enqueue_each(task: str, counts: Iterable[int]) -> None:
    for count in counts:
        TASKS[task].enqueue(count)
