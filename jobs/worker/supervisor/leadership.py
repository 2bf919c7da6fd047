"""The supervisor's side of leading: learning that this worker leads, and telling the passes."""

import logging
import threading
import time

from jobs.store.polling import WorkerPoll
from jobs.worker.leader.base import PollNews
from jobs.worker.leader.loop import LeaderLoop

logger = logging.getLogger("jobs.worker")


class Leadership:
    """Owns whether this worker leads, and the second thread, on which the `LeaderLoop` runs."""

    def __init__(self, worker_id: str, loop: LeaderLoop) -> None:
        self._worker_id, self._loop = worker_id, loop
        self._leading_since: float | None = None
        self._thread = threading.Thread(target=loop.run, name="jobs-leader", daemon=True)

    def start_thread(self) -> None:
        self._thread.start()

    def stop_thread(self) -> None:
        self._loop.mailbox.close()
        # A batch that is cut off by the exit is rolled back, so there is no need to wait long.
        self._thread.join(2)

    def check_thread(self) -> None:
        if not self._thread.is_alive():
            raise RuntimeError("The thread that runs the maintenance passes has died.")

    def on_poll(self, poll: WorkerPoll, *, is_steady: bool) -> None:
        if poll.leader != self._worker_id:
            self.step_down()
            return
        now = time.monotonic()
        if self._leading_since is None:
            logger.info("This worker now leads.")
            self._leading_since = now
        self._loop.mailbox.put(PollNews(poll, is_steady, now, self._leading_since))

    def step_down(self) -> None:
        if self._leading_since is not None:
            logger.info("This worker no longer leads.")
            self._leading_since = None
            self._loop.mailbox.put(None)
