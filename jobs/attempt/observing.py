"""How the middleware in `jobs.contrib` learns what an attempt came to.

`around_attempt` sees only what the task raises. It cannot know whether there will be a retry, and
it misses an unknown task, a result that cannot be stored and the errors of outer middleware. An
*observer* surrounds the whole attempt, and is told its outcome. It can change nothing: its own
errors are only logged. None of this is public.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, NamedTuple

from jobs.attempt.current import CurrentJob
from jobs.conf.caching import cache_until_tasks_setting_changes
from jobs.definition.middleware import Middleware, middleware_instances
from jobs.definition.tasks_api import TaskResult
from jobs.exceptions import Abandoned, TimedOut
from jobs.store.rows import JobRow, Outcome

logger = logging.getLogger("jobs")


class AttemptReport(NamedTuple):
    """What an observer is told."""

    ending: str  # An `Ending`, "snoozed" or "completed".
    error: BaseException | None  # It is set only if the attempt failed or timed out.
    is_final: bool  # Whether the job has now failed for good.

    @classmethod
    def of(cls, outcome: Outcome, state: str | None, raised: BaseException | None) -> AttemptReport:
        ending = outcome.get("ending", "completed")
        if raised is not None and ending == "timed_out":
            raised = TimedOut(outcome["error_message"]).with_traceback(raised.__traceback__)
        return cls(ending, raised if ending in ("failed", "timed_out") else None, state == "failed")


Report = Callable[[AttemptReport], None]


class Observer(Middleware):
    """The base class of the middleware that reports to a monitoring service."""

    def _observe(self, job: CurrentJob, row: JobRow) -> AbstractContextManager[Report]:
        """Surround an attempt. The function that it gives is called before `task_finished`."""
        raise NotImplementedError

    def _flush(self, timeout: float) -> None:
        """Send what is still waiting, because the runner is about to exit."""
        raise NotImplementedError


@cache_until_tasks_setting_changes
def observers() -> list[Observer]:
    return [each for each in middleware_instances().values() if isinstance(each, Observer)]


@contextmanager
def observed(job: CurrentJob, row: JobRow) -> Iterator[Report]:
    """Enter every observer, and give one function that reports to them all."""
    reports: list[Report] = []

    def report_to_all(attempt: AttemptReport) -> None:
        for report in reports:
            with _errors_logged():
                report(attempt)

    stack = ExitStack()
    for observer in observers():
        with _errors_logged():
            reports.append(stack.enter_context(observer._observe(job, row)))
    try:
        yield report_to_all
    finally:
        with _errors_logged():
            stack.close()


def unobserved_error(result: TaskResult[Any, Any]) -> Exception | None:
    """Return the error of a failed job, if its process died and so no observer was told of it.

    The supervisor or the leader has then recorded the error. It was never raised, so its stored
    traceback has no frames, and begins with the name of its class.
    """
    text = result.errors[-1].traceback
    for error_class in (Abandoned, TimedOut):
        if text.startswith(start := f"{error_class.__module__}.{error_class.__name__}: "):
            return error_class(text.removeprefix(start).strip())
    return None


def flush_observers(timeout: float) -> None:
    for observer in observers():
        with _errors_logged():
            observer._flush(timeout / len(observers()))


@contextmanager
def _errors_logged() -> Iterator[None]:
    try:
        yield
    except Exception:
        logger.exception("A middleware could not report on a job. The job is not affected.")
