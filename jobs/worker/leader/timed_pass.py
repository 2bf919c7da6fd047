"""When each maintenance pass runs, and how its last run went."""

import logging
import math
import time

from jobs.conf.logs import one_line
from jobs.store.metrics import PassReport
from jobs.store.payload import clean_text
from jobs.store.worker_connection import DATABASE_ERRORS
from jobs.worker.leader.base import Batches, MaintenancePass, PollNews

logger = logging.getLogger("jobs.worker")


class TimedPass:
    """Owns one pass's timer, its run in progress, and the result of its last run."""

    def __init__(self, maintenance_pass: MaintenancePass) -> None:
        self.maintenance_pass = maintenance_pass
        self.ended_at = 0.0
        self._due_at = 0.0
        self._retry_at = 0.0  # After a failure the pass waits until then, even if it is needed.
        self._run: Batches | None = None
        self._handled_so_far = self._handled = 0
        self._error, self._failures = "", 0

    @property
    def is_running(self) -> bool:
        return self._run is not None

    @property
    def next_at(self) -> float:
        """When `step` should next be called."""
        if self._run:
            return 0.0
        return max(self._due_at, self._retry_at) if self.maintenance_pass.may_start else math.inf

    def make_due(self) -> None:
        self._due_at = self._retry_at = 0.0

    def restart(self) -> None:
        """Drop the run in progress, so that the next step begins from the start."""
        self._run = None

    def on_poll(self, news: PollNews) -> None:
        if (seconds := self.maintenance_pass.on_poll(news)) is not None:
            self._due_at = min(self._due_at, news.received_at + seconds)

    def step(self) -> int:
        """Do one batch, and return how many rows it changed. An error is logged, not raised."""
        if not self._run:
            self._due_at = time.monotonic() + self.maintenance_pass.interval
            self._run, self._handled_so_far = self.maintenance_pass.run(), 0
        try:
            rows = next(self._run)
        except StopIteration as end:
            self._error, self._failures = "", 0
            if end.value is not None:
                self._due_at = min(self._due_at, time.monotonic() + end.value)
        except Exception as error:
            self._on_failure(error)
        else:
            self._handled_so_far += rows
            return rows
        self._run, self.ended_at, self._handled = None, time.monotonic(), self._handled_so_far
        return 0

    def report(self, now: float) -> PassReport:
        return PassReport(
            name=self.maintenance_pass.name,
            seconds_ago=now - self.ended_at,
            seconds_until_next=min(max(self.next_at - now, 0), self.maintenance_pass.interval),
            handled=self._handled,
            error=clean_text(self._error, 500),
            failures=self._failures,
        )

    def _on_failure(self, error: Exception) -> None:
        """Try again after 1, 2, 4 and more seconds, but never after more than the interval."""
        self._error, self._failures = one_line(error), self._failures + 1
        delay = min(self.maintenance_pass.interval, 2 ** min(self._failures, 10) / 2)
        self._due_at, self._retry_at = 0.0, time.monotonic() + delay
        is_a_bug = not isinstance(error, DATABASE_ERRORS)
        line = "The %s pass failed, and will be tried again: %s"
        logger.error(line, self.maintenance_pass.name, self._error, exc_info=is_a_bug)
