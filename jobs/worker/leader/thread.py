"""The thread that runs the maintenance passes while this worker leads."""

import logging
import math
import threading
import time
from collections.abc import Callable

from jobs.conf.logs import one_line
from jobs.conf.options import Options
from jobs.store import metrics
from jobs.store.polling import WorkerPoll
from jobs.store.worker_connection import DATABASE_ERRORS, WorkerConnection
from jobs.worker.leader.base import PollNews
from jobs.worker.leader.passes import PASSES
from jobs.worker.leader.timed_pass import TimedPass

logger = logging.getLogger("jobs.worker")

REPORT_INTERVAL = 5.0  # How often the passes' results are written for the admin.
FIRST_REPORT_AFTER = 0.5  # By then each pass has had its first turn.


class LeaderThread:
    """Owns whether this worker leads, the passes' timers, and the connection that the passes share.

    The passes take turns, a batch each, under a statement timeout. So a pass that is long, slow or
    failing holds up the others for one batch at most. It never holds up the heartbeat, which is
    sent by the supervisor's thread.

    The public methods are called on the supervisor's thread. They hand over what they know through
    `_news` and `_term`. The passes and the connection are only touched under `_passes_lock`.
    """

    def __init__(
        self,
        db: WorkerConnection,
        worker_id: str,
        options: Options,
        on_jobs_available: Callable[[], None],
    ) -> None:
        self._worker_id, self._on_jobs_available = worker_id, on_jobs_available
        self._news: PollNews | None = None  # The latest poll, or None unless this worker leads.
        self._term = 0  # This goes up each time that this worker becomes the leader.
        self._exiting = False
        self._woken = threading.Event()

        self._passes_lock = threading.Lock()
        self._db = db
        self._passes = [TimedPass(each(db, options)) for each in PASSES]
        self._news_seen: PollNews | None = None
        self._term_seen = 0
        self._reported_at = 0.0
        self._thread = threading.Thread(target=self._serve, name="jobs-leader", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._exiting = True
        self._woken.set()
        # A batch that is cut off by the exit is rolled back, so there is no need to wait long.
        self._thread.join(2)

    def check_alive(self) -> None:
        if not self._thread.is_alive():
            raise RuntimeError("The thread that runs the maintenance passes has died.")

    def on_poll(self, poll: WorkerPoll, *, is_steady: bool) -> None:
        if poll.leader != self._worker_id:
            self.step_down()
            return
        if self._news is None:
            logger.info("This worker now leads.")
            self._term += 1
        self._news = PollNews(poll, is_steady, time.monotonic())
        self._woken.set()

    def step_down(self) -> None:
        if self._news is not None:
            logger.info("This worker no longer leads.")
            self._news = None
            self._woken.set()

    def run_passes_now(self, should_abort: Callable[[], bool]) -> None:
        """Run the passes to their end on the calling thread, as a burst does before it exits."""
        with self._passes_lock:
            for each in self._passes:
                if each.maintenance_pass.runs_before_burst_exits:
                    each.restart()
                    each.step()
                    while each.is_running and not should_abort():
                        each.step()

    # The rest runs on the leader's thread.

    def _serve(self) -> None:
        while not self._exiting:
            self._woken.clear()
            next_at = math.inf
            with self._passes_lock:
                if news := self._news:
                    self._take_in(news)
                    next_at = self._step_due_passes()
                else:
                    self._db.close()  # Only the leader holds this connection.
            if (pause := next_at - time.monotonic()) > 0:
                self._woken.wait(min(pause, 3600))
        with self._passes_lock:
            self._db.close()

    def _take_in(self, news: PollNews) -> None:
        if (term := self._term) != self._term_seen:
            # A new leader cannot know when the passes last ran, so it runs them all.
            self._term_seen = term
            self._reported_at = time.monotonic() - REPORT_INTERVAL + FIRST_REPORT_AFTER
            for each in self._passes:
                each.make_due()
        if news is not self._news_seen:
            self._news_seen = news
            for each in self._passes:
                each.on_poll(news)

    def _step_due_passes(self) -> float:
        """Do one batch of each pass that is due, and return when to come back."""
        for each in self._passes:
            is_due = time.monotonic() >= each.next_at and not self._exiting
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
