import asyncio
import contextvars
import itertools
import logging
import multiprocessing
import os
import signal
import threading
from datetime import timedelta

from asgiref.sync import sync_to_async

from jobs import Snooze, task
from tests.project.tasks import pass_gate

logger = logging.getLogger("shop.tasks")

NEIGHBOURS = threading.Barrier(4)
ENDINGS = {
    "exit": lambda: os._exit(3),
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "segfault": lambda: signal.raise_signal(signal.SIGSEGV),
}
RUNS = itertools.count()
LATE_THREADS = []
MAY_LOG = threading.Event()


@task
def say(*texts, password=None):
    for text in texts:
        logger.info(text)


@task
def say_and_wait(*gates):
    for gate in gates:
        logger.info("waiting at %s", gate)
        pass_gate(gate)
    logger.info("done")


@task(max_attempts=1)
def crash(how):
    logger.info("about to %s", how)
    ENDINGS[how]()


@task(max_attempts=1, timeout=2)  # That includes the import of this module, on a busy machine.
def log_until_stopped():
    logger.info("begun")
    try:
        while True:
            logger.info("x" * 9000)
    finally:
        logger.info("cleaning up")


@task
def flood(count):
    for number in range(count):
        logger.info("%d", number)


@task
def come_back(times):
    logger.info("%d", run := next(RUNS))
    if run < times - 1:
        raise Snooze(timedelta(0))


@task
def plain_neighbour(name):
    NEIGHBOURS.wait(60)
    logger.info("%s itself", name)
    in_context = [logger.info, "%s thread", name]
    for worker in (
        threading.Thread(target=contextvars.copy_context().run, args=in_context),
        threading.Thread(target=logger.warning, args=["no one's thread"]),
        multiprocessing.get_context("fork").Process(target=logger.info, args=["%s child", name]),
    ):
        worker.start()
        worker.join()
    NEIGHBOURS.wait(60)


@task
async def async_neighbour(name):
    await sync_to_async(NEIGHBOURS.wait)(60)
    logger.info("%s itself", name)
    await asyncio.to_thread(logger.info, "%s to_thread", name)
    await sync_to_async(logger.info)("%s sync_to_async", name)
    await asyncio.get_running_loop().run_in_executor(None, logger.warning, "no one's executor")
    await sync_to_async(NEIGHBOURS.wait)(60)


@task
def leave_a_thread():
    def log_late():
        MAY_LOG.wait(60)
        logger.info("too late")

    logger.info("leaving")
    LATE_THREADS.append(threading.Thread(target=contextvars.copy_context().run, args=[log_late]))
    LATE_THREADS[-1].start()


@task
def meet_the_thread():
    MAY_LOG.set()
    LATE_THREADS.pop().join()
    logger.info("met")
