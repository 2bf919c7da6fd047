"""The exceptions with which a step ends its task's run. `except Exception` lets them pass."""

from jobs.attempt import outcomes
from jobs.attempt.outcomes import StopReason
from jobs.attempt.policy import AttemptPolicy
from jobs.exceptions import InvalidStep
from jobs.store.rows import JobRow, Outcome
from jobs.store.states import StepKind


class Exit(BaseException):
    """Even a task that catches one of these runs no further step, and ends as it says."""

    def outcome(self, job: JobRow, policy: AttemptPolicy) -> Outcome:
        raise NotImplementedError


class Suspend(Exit):
    """The job gives up its slot until this wait is over."""

    def __init__(self, kind: StepKind, name: str, due_at: float | None = None) -> None:
        self.kind, self.name, self.due_at = kind, name, due_at

    def outcome(self, job: JobRow, policy: AttemptPolicy) -> Outcome:
        return outcomes.suspended(job, self.kind, self.name, self.due_at)


class HandBack(Exit):
    """The attempt has to stop, and does so between two steps, where nothing has to be repeated.

    The reason is None if the worker has not asked for it, but the attempt has lost its connection.
    """

    def __init__(self, reason: StopReason | None) -> None:
        self.reason = reason

    def outcome(self, job: JobRow, policy: AttemptPolicy) -> Outcome:
        if self.reason in ("cancel", "timeout"):
            return outcomes.stopped(job, self.reason, policy, self)
        return outcomes.handed_back(job)


class Refuse(Exit):
    """The task has broken a rule of steps, and its job fails with this error."""

    def __init__(self, error: InvalidStep) -> None:
        self._error = error

    def error_at_its_place(self) -> InvalidStep:
        """The error never passed through the task, so it takes the frames that this one did."""
        return self._error.with_traceback(self.__traceback__)

    def outcome(self, job: JobRow, policy: AttemptPolicy) -> Outcome:
        return outcomes.failed_for_good(job, self.error_at_its_place())
