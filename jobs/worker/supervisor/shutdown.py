"""What the supervisor does between SIGTERM (or SIGINT) and its exit.

1. `Signals` counts the signal, and the supervisor's loop passes it on to `Shutdown.request`.
2. DRAINING. The worker claims no more jobs, gives up the lead, and sets `stop_requested` on every
   running job. Those jobs have `DRAIN_TIMEOUT`, by default 15 seconds, to end. Heartbeats, polls
   and the writing of outcomes go on as usual. If all jobs end and their outcomes are written, the
   shutdown is done early.
3. CUTTING_OFF. An exception is thrown into each job that is still running, and its runner is killed
   if it has not ended 5 seconds later. The job is handed back: it becomes available again, and the
   attempt counts toward no limit. A second signal leads here at once, with the kill after 1 second.
   Under gunicorn or `--reload` only SIGINT counts as a second signal; `Signals` says why.
4. DONE, once no job is running and all outcomes are written. If the database is away, the worker
   waits for it until 2 seconds after the kill, and then leaves those jobs to the rescuer.
5. `Supervisor.run` then deletes the worker's row, ends the leader's thread and the runners, and
   returns. The process exits with 0.
"""

import logging
import math
from collections.abc import Callable
from enum import Enum, auto

from jobs.worker.supervisor.pool import RunnerPool
from jobs.worker.supervisor.stopping import KILL_AFTER

logger = logging.getLogger("jobs.worker")

HURRIED_KILL_AFTER = 1.0
LAST_WRITE_WITHIN = 2.0


class ShutdownPhase(Enum):
    """How far the shutdown has got. The module's docstring describes each phase."""

    RUNNING = auto()
    DRAINING = auto()
    CUTTING_OFF = auto()
    DONE = auto()


class Shutdown:
    """Owns the phase of the worker's shutdown, and its deadlines.

    No other class keeps a copy of the phase. The supervisor's loop reads it on each turn, to decide
    whether to claim jobs, whether to replace runners, and what the heartbeat says.
    """

    def __init__(
        self, pool: RunnerPool, drain_timeout: float, give_up_lead: Callable[[], None]
    ) -> None:
        self.phase = ShutdownPhase.RUNNING
        self._pool, self._drain_timeout, self._give_up_lead = pool, drain_timeout, give_up_lead
        self._cut_off_at = self._exit_by = math.inf

    @property
    def has_begun(self) -> bool:
        return self.phase is not ShutdownPhase.RUNNING

    @property
    def is_done(self) -> bool:
        return self.phase is ShutdownPhase.DONE

    def request(self, now: float) -> None:
        """The first request begins the drain, and any later one cuts it short."""
        if self.phase is ShutdownPhase.RUNNING:
            self._drain(now)
        elif not self.is_done:
            self._cut_off(now, HURRIED_KILL_AFTER)

    def cut_off_if_due(self, now: float) -> None:
        if self.phase is ShutdownPhase.DRAINING and now >= self._cut_off_at:
            self._cut_off(now, KILL_AFTER)

    def finish_if_idle(self, now: float, *, has_unwritten_outcomes: bool) -> None:
        is_idle = self.has_begun and not self._pool.has_running_jobs
        if is_idle and (not has_unwritten_outcomes or now >= self._exit_by):
            self.phase = ShutdownPhase.DONE

    def finish_burst(self) -> None:
        """A burst that has run out of work has nothing to drain."""
        self.phase = ShutdownPhase.DONE

    def _drain(self, now: float) -> None:
        logger.info("Stopping. Running jobs have %g s to finish.", self._drain_timeout)
        self.phase, self._cut_off_at = ShutdownPhase.DRAINING, now + self._drain_timeout
        self._give_up_lead()
        for runner, job in self._pool.running_jobs():
            runner.ask_to_stop(job, "shutdown")

    def _cut_off(self, now: float, kill_after: float) -> None:
        self.phase = ShutdownPhase.CUTTING_OFF
        last_job_ends_in = kill_after if self._pool.has_running_jobs else 0
        self._exit_by = min(self._exit_by, now + last_job_ends_in + LAST_WRITE_WITHIN)
        for runner, job in self._pool.running_jobs():
            runner.force_to_stop(job, "shutdown", kill_after)
