"""Tasks with steps. `play` and its variants run whatever function the test has given them."""

import os
import signal
import time
from datetime import timedelta

from django.contrib.auth.models import Group
from django.db import connection, transaction

from jobs import current_job, prepare, task
from tests.project.tasks import at_once, is_open, note, pass_gate

SCRIPTS = []


@task(backoff=at_once)
def play(number=0):
    return SCRIPTS[number](current_job())


@task(backoff=at_once)
async def aplay(number=0):
    return await SCRIPTS[number](current_job())


@task(atomic=True, backoff=at_once)
def play_atomically(number=0):
    return SCRIPTS[number](current_job())


@task(max_attempts=1)
def play_once(number=0):
    return SCRIPTS[number](current_job())


@task(unique=True)
def unique_double(number):
    return 2 * number


@task
def double(number):
    return 2 * number


def write(name):
    """Leave a row, whose name tells how often this has been committed."""
    count = Group.objects.filter(name__startswith=f"{name} ").count()
    return Group.objects.create(name=f"{name} {count + 1}").name


def written():
    return sorted(Group.objects.values_list("name", flat=True))


def is_first_time(event):
    """This lasts across processes, and is not rolled back."""
    try:
        os.mkdir(os.path.join(os.environ["TEST_FOLDER"], f"seen-{event}"))
    except FileExistsError:
        return False
    return True


def die_once(event):
    if is_first_time(event):
        os.kill(os.getpid(), signal.SIGKILL)


@task
def family(depth):
    """Each job has two children, and returns how many jobs its tree has."""
    children = [prepare(family, depth - 1) for _ in range(2)] if depth else []
    return 1 + sum(each.return_value for each in current_job().wait_for_jobs("both", children))


@task
def nap(seconds):
    note("start")
    current_job().sleep("nap", timedelta(seconds=seconds))
    note("awake")


@task
def listen(timeout=None):
    return current_job().wait_for_event("news", timeout)


@task(max_running=1)
def listen_alone():
    return current_job().wait_for_event("news")


@task
async def do_all_async():
    job = current_job()

    async def count():
        return await Group.objects.acount()

    first = await job.astep("write", lambda: write("async"), atomic=True)
    await job.asleep("nap", 0.1)
    [child] = await job.await_for_jobs("child", [prepare(double, 4)])
    return [
        first,
        await job.astep("count", count),
        child.return_value,
        await job.await_for_event("news"),
    ]


@task
def crash_at_every_point(steps):
    """It dies once inside each step and once after its commit, far more often than is allowed."""

    def work(number):
        transaction.on_commit(lambda: die_once(f"after {number}"))
        name = write(f"step{number}")
        die_once(f"inside {number}")
        return name

    return [current_job().step(f"{n}", lambda n=n: work(n), atomic=True) for n in range(steps)]


@task(atomic=True, max_attempts=1)
def commit_and_die():
    transaction.on_commit(lambda: die_once("after"))
    return write("task")


def write_at_gate(gate):
    name = write("gated")
    pass_gate(gate)
    return name


@task(backoff=at_once)
def atomic_step_at_gate(gate="go"):
    return current_job().step("gated", lambda: write_at_gate(gate), atomic=True)


@task(atomic=True, max_attempts=1)
def atomic_task_at_gate(gate="go"):
    return write_at_gate(gate)


@task
def two_steps():
    def last_until_stop():
        note("start")
        while not current_job().stop_requested:
            time.sleep(0.01)

    current_job().step("first", last_until_stop)
    current_job().step("second", lambda: note("second"))


@task(max_attempts=2, timeout=0.5, backoff=at_once)
def overrun_after_each_step(steps):
    for number in range(steps):
        current_job().step(f"{number}", lambda: None)
        if is_first_time(f"overrun {number}"):
            # It dies while it is being stopped, so the supervisor has to decide on the retry.
            while not current_job().stop_requested:
                time.sleep(0.01)
            os.kill(os.getpid(), signal.SIGKILL)


@task(max_attempts=1)
def report_progress_in_snapshot():
    """Its step goes on only once the worker has had time to write its progress."""

    def work():
        with connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        name = write("snapshot")
        current_job().set_progress(1, 2)
        note("start")
        while not is_open("go"):
            time.sleep(0.01)
        return name

    return current_job().step("work", work, atomic=True)
