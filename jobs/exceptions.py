"""What tasks raise, and what the queue records when an attempt ends for another reason.

Stored errors name these classes by their dotted path, so they must stay in this module.
"""

from datetime import timedelta

from jobs.conf.values import time_left


class PermanentError(Exception):
    """Raise this in a task to make its job fail now, with no retry."""


class EventTimeout(PermanentError):
    """`wait_for_event` raises this if the event was not sent in time."""


class AwaitedJobFailed(PermanentError):
    """`wait_for_jobs` raises this if one of its jobs has not completed."""


class InvalidStep(PermanentError):
    """The task has used steps in a way that a later attempt could not safely repeat."""


class Snooze(Exception):
    """Raise this in a task to have it run again after `delay`, without using up an attempt.

    With `whole_key`, no other job of its limit key starts until then either.
    """

    def __init__(self, delay: timedelta | float, whole_key: bool = False) -> None:
        super().__init__(delay)
        self._whole_key = bool(whole_key)
        try:
            self._seconds = time_left(delay)
        except ValueError as error:
            raise ValueError(f"Snooze's delay {error}.") from None


class UnstorableValue(TypeError, ValueError):
    """The arguments or the result would not come back from JSON as they went in."""


class TooLarge(UnstorableValue):
    """The arguments or the result are larger than the limit."""


class UnknownTask(Exception):
    """The worker's code has no task of the name that the job carries."""


class TimedOut(Exception):
    """The attempt was stopped because it ran for longer than its timeout."""


class Cancelled(Exception):
    """The job was cancelled while it ran, or because of a job that it waited for."""


class Expired(Exception):
    """The job was cancelled, because it had not started by the end of its `expires`."""


class Abandoned(Exception):
    """The process that the job had to itself died, or the job's worker went stale."""


class Interrupted(Exception):
    """A shutdown cut the job off, or a process that it shared with other jobs died."""


class Stop(KeyboardInterrupt):
    """The runner throws this into a task that has to end.

    It is a KeyboardInterrupt for two reasons: `except Exception` lets it pass, and psycopg and
    `subprocess` take it as the cue to cancel what they are waiting for.
    """
