"""DBOS opens no port, and without a key for its Conductor it talks only to its database."""

import os
import threading
from collections.abc import Iterable

from dbos import DBOS, DBOSClient

from benchmarks.programs import journal

QUEUE = "default"

step = DBOS.step()(journal.step)
async_step = DBOS.step()(journal.async_step)


@DBOS.workflow()
def steps(count: int) -> None:
    for number in range(count):
        step(number)


@DBOS.workflow()
async def async_steps(count: int) -> None:
    for number in range(count):
        await async_step(number)


def launch() -> None:
    DBOS(
        config={
            "name": "benchmark",
            "system_database_url": os.environ["BENCHMARK_DATABASE"],
            # By default it tests a connection before each use, which costs a round trip.
            "db_engine_kwargs": {"pool_pre_ping": False},
            "enable_otlp": False,
            "log_level": "WARNING",
        }
    )
    DBOS.launch()


def install() -> None:
    launch()
    DBOS.register_queue(QUEUE)
    DBOS.destroy()


def work(processes: int, slots: int) -> None:
    launch()
    DBOS.register_queue(QUEUE, worker_concurrency=slots)
    threading.Event().wait()


def enqueue_each(task: str, counts: Iterable[int]) -> None:
    client = DBOSClient(system_database_url=os.environ["BENCHMARK_DATABASE"])
    for count in counts:
        client.enqueue({"queue_name": QUEUE, "workflow_name": task}, count)
    client.destroy()
