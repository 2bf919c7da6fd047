"""How the supervisor stops one running job.

    RUNNING  --ask-->  ASKED  --force-->  COUNTDOWN  --advance, after THROW_AFTER-->  THROWN

To *ask* only sets the job's `stop_requested`. To *force* does that too, and starts two timers: one
for throwing an exception into the task, and one of `KILL_AFTER` seconds for killing its runner. The
supervisor calls `advance` and `needs_kill` every 50 ms to see whether they have run out.
"""

import math
from enum import Enum, auto

from jobs.attempt.outcomes import StopReason

# The seconds from forcing a job to throwing the exception, in which a task that watches
# `stop_requested` can end by itself. At the end of a drain it has had that time already, and a job
# that another worker is running by now gets none.
THROW_AFTER: dict[StopReason, float] = {
    "timeout": 0.25,
    "cancel": 1.0,
    "shutdown": 0.0,
    "lost": 0.0,
}
KILL_AFTER = 5.0


class StopPhase(Enum):
    """How far the stopping of a job has got."""

    RUNNING = auto()  # Nothing has asked it to stop.
    ASKED = auto()  # Its `stop_requested` is true, and it may take as long as it likes.
    COUNTDOWN = auto()  # The same, but the timers for the exception and the kill are running.
    THROWN = auto()  # An exception has been thrown into the task, so that it unwinds.


class JobStop:
    """Owns all that is known about the stopping of one job.

    `ask`, `force` and `advance` return whether the runner has to be told of a change. The runner
    keeps no state of its own about the stop, only the last thing that it was told.
    """

    # Every job has one of these and few are ever stopped, so the defaults stand on the class.
    phase = StopPhase.RUNNING
    reason: StopReason | None = None  # Once the job is forced, this no longer changes.
    cancelled = False
    lost = False  # The job has been rescued from this worker, so its outcome is dropped.
    _throw_at = math.inf
    _kill_at = math.inf

    @property
    def is_forced(self) -> bool:
        return self.phase in (StopPhase.COUNTDOWN, StopPhase.THROWN)

    def ask(self, reason: StopReason) -> bool:
        self.cancelled |= reason == "cancel"
        self.lost |= reason == "lost"
        if self.is_forced:
            return False
        self.phase, self.reason = StopPhase.ASKED, reason
        return True

    def force(self, reason: StopReason, now: float, kill_after: float = KILL_AFTER) -> bool:
        """Forcing a job again can only bring its kill forward."""
        self._kill_at = min(self._kill_at, now + kill_after)
        if not self.ask(reason):
            return False
        self.phase, self._throw_at = StopPhase.COUNTDOWN, now + THROW_AFTER[reason]
        return True

    def advance(self, now: float) -> bool:
        if self.phase is not StopPhase.COUNTDOWN or now < self._throw_at:
            return False
        self.phase = StopPhase.THROWN
        return True

    def needs_kill(self, now: float) -> bool:
        return now >= self._kill_at
