"""The loop of the leader's thread, which runs the maintenance passes while this worker leads."""

import logging
import math
import threading
import time
from collections.abc import Callable

from jobs.conf.logs import one_line
from jobs.conf.options import Options
from jobs.store import metrics
from jobs.store.worker_connection import DATABASE_ERRORS, WorkerConnection
from jobs.worker.leader.base import PollNews
from jobs.worker.leader.mailbox import Mailbox
from jobs.worker.leader.passes import PASSES
from jobs.worker.leader.timed_pass import TimedPass

logger = logging.getLogger("jobs.worker")

REPORT_INTERVAL = 5.0  # How often the passes' results are written for the admin.
FIRST_REPORT_AFTER = 0.5  # By then each pass has had its first turn.


class LeaderLoop:
    """Owns the passes' timers and the connection that the passes share.

    The passes take turns, a batch each, under a statement timeout. So a pass that is long, slow or
    failing holds up the others for one batch at most. It never holds up the heartbeat, which the
    supervisor's main thread sends.
    """

    def __init__(
        self,
        db: WorkerConnection,
        worker_id: str,
        options: Options,
        on_jobs_available: Callable[[], None],
    ) -> None:
        self.mailbox = Mailbox()
        self._db, self._worker_id, self._on_jobs_available = db, worker_id, on_jobs_available
        self._passes = [TimedPass(each(db, options)) for each in PASSES]
        self._last_news: PollNews | None = None
        self._reported_at = 0.0
        self._lock = threading.Lock()  # It keeps `run` and `run_passes_for_burst` apart.

    def run(self) -> None:
        while not self.mailbox.is_closed:
            next_at = math.inf
            with self._lock:
                if news := self.mailbox.read():
                    self._take_in(news)
                    next_at = self._step_due_passes()
                else:
                    self._db.close()  # Only the leader holds this connection.
            self.mailbox.wait(next_at - time.monotonic())
        with self._lock:
            self._db.close()

    def run_passes_for_burst(self, should_abort: Callable[[], bool]) -> None:
        """Run the passes to their end, whether or not this worker leads.

        This is the one method that runs on the supervisor's main thread. `runworker --burst` must
        know that the passes have found no more work before it exits.
        """
        with self._lock:
            for each in self._passes:
                if each.maintenance_pass.runs_before_burst_exits:
                    each.restart()
                    each.step()
                    while each.is_running and not should_abort():
                        each.step()

    def _take_in(self, news: PollNews) -> None:
        last, self._last_news = self._last_news, news
        if last is None or last.leading_since != news.leading_since:
            # A new leader cannot know when the passes last ran, so it runs them all.
            self._reported_at = time.monotonic() - REPORT_INTERVAL + FIRST_REPORT_AFTER
            for each in self._passes:
                each.make_due()
        if news is not last:
            for each in self._passes:
                each.on_poll(news)

    def _step_due_passes(self) -> float:
        """Do one batch of each pass that is due, and return when to come back."""
        for each in self._passes:
            is_due = time.monotonic() >= each.next_at and not self.mailbox.is_closed
            if is_due and each.step() and each.maintenance_pass.makes_jobs_available:
                self._on_jobs_available()
        unreported = [each for each in self._passes if each.ended_at > self._reported_at]
        report_at = self._reported_at + REPORT_INTERVAL if unreported else math.inf
        if time.monotonic() >= report_at:
            self._report(unreported)
        return min(report_at, *(each.next_at for each in self._passes))

    def _report(self, passes: list[TimedPass]) -> None:
        now = self._reported_at = time.monotonic()
        try:
            metrics.record_passes(self._db, self._worker_id, [each.report(now) for each in passes])
        except DATABASE_ERRORS as error:
            logger.warning("Cannot record the maintenance passes' results: %s", one_line(error))
