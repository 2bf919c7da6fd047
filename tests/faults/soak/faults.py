"""What the soak does to its workers, to their network and to the database."""

import random
import re
import signal
import threading
import time
from contextlib import contextmanager, suppress
from typing import NamedTuple

import psutil

from tests.faults.soak.plan import OPTIONS, STALE
from tests.faults.soak.step_tasks import WRITE_TRANSFER
from tests.support.waiting import wait_until

# Long enough to go stale, and for the others to rescue and rerun the jobs.
PAST_STALE = STALE + 3.5
TRANSFER = WRITE_TRANSFER.encode()


class Missed(Exception):
    """The traffic that a fault was waiting for never came, so it is not counted."""


class Absence(NamedTuple):
    """A time in which a supervisor was frozen or cut off. None stands for all of them."""

    supervisor: int | None
    began: float
    ended: float


class Place:
    """One of the three workers, and those that succeed it. Each fault is a method."""

    starting = threading.Lock()

    def __init__(self, workers, proxy, flags, settings):
        self.proxy = proxy
        self.absences, self.processes, self.complaints = [], set(), []
        self._workers, self._flags, self._settings = workers, flags, settings
        self.start()

    def start(self):
        with self.starting:
            self.worker = self._workers.start(
                *self._flags,
                database=self.proxy.address,
                env={"DJANGO_SETTINGS_MODULE": self._settings},
                **OPTIONS,
            )

    def wait_until_started(self):
        self.worker.wait_for("started", timeout=120)
        self.worker.wait_until(self._runners)

    def stop(self):
        self._runners()
        if (code := self.worker.stop()) != 0:
            self.complaints.append(f"A worker exited with {code}: {self.worker.output[-2000:]}")

    def kill(self, seed):
        self._runners()
        self.worker.signal(signal.SIGKILL)
        self.worker.wait()
        self.start()

    def terminate(self, seed):
        self.stop()
        self.start()

    def crash_runner(self, seed):
        dice = random.Random(seed)
        with suppress(psutil.NoSuchProcess):
            runner = dice.choice(self.worker.wait_until(self._runners))
            runner.send_signal(dice.choice([signal.SIGKILL, signal.SIGSEGV]))

    def freeze(self, seed):
        dice = random.Random(seed)
        frozen = [psutil.Process(self.worker.pid), *dice.choice([self._runners(), []])]
        with self._absent():
            _signal(frozen, signal.SIGSTOP)
            time.sleep(dice.choice([1, PAST_STALE, PAST_STALE]))
            _signal(frozen, signal.SIGCONT)

    def cut(self, seed):
        self.proxy.cut()

    def swallow(self, seed):
        with self._absent():
            self.proxy.swallow()
            time.sleep(PAST_STALE)
            self.proxy.release()

    def lose_reply(self, seed):
        replies = [(b'"running"', None), (b'"completed"', None), (b"COMMIT", TRANSFER)]
        self.proxy.lose_reply(*random.Random(seed).choice(replies))
        self._wait_for_proxy()
        self.proxy.release()

    def delay(self, seed):
        """The network holds an outcome back until its job has been given to someone else."""
        with self._absent():
            self.proxy.hold(at=b'"state":"completed"')
            before = self._rescues()
            self._wait_for_proxy()
            self._wait_for_reruns(before)
            self.proxy.release()

    def delay_step(self, seed):
        """Likewise for a transfer's first statement, or its commit.

        The supervisor is frozen for a little longer, so that it cannot stop the step from going on.
        """
        supervisor = [psutil.Process(self.worker.pid)]
        with self._absent():
            self.proxy.hold(at=random.Random(seed).choice([TRANSFER, b"COMMIT"]), after=TRANSFER)
            before = self._rescues()
            self._wait_for_proxy()
            _signal(supervisor, signal.SIGSTOP)
            self._wait_for_reruns(before)
            self.proxy.release()
            time.sleep(1)
            _signal(supervisor, signal.SIGCONT)

    def _wait_for_reruns(self, rescues_before):
        with suppress(AssertionError):  # Other faults may have left no one to rescue the jobs.
            wait_until(lambda: self._rescues() > rescues_before, 2 * PAST_STALE, interval=0.25)
        time.sleep(PAST_STALE - STALE)

    def _rescues(self):
        line = re.compile(rf"outcome=abandoned .* worker=\S*:{self.worker.pid}:")
        return sum(len(line.findall(each.output)) for each in self._workers.started if each.running)

    def _wait_for_proxy(self):
        if not self.proxy.sprung.wait(20):
            self.proxy.release()
            raise Missed

    def _runners(self):
        runners = self.worker.descendants()
        self.processes.update(runners)
        return runners

    @contextmanager
    def _absent(self):
        began = time.time()
        yield
        self.absences.append(Absence(self.worker.pid, began, time.time()))


def crash_database(cluster, seed):
    began = time.time()
    cluster.stop("immediate")
    time.sleep(random.Random(seed).choice([0, 1, STALE + 1]))
    cluster.start()
    return Absence(None, began, time.time())


def _signal(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)
