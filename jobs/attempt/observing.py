"""How the middleware in `jobs.contrib` learns what an attempt came to.

`around_attempt` sees only what the task raises. It cannot know whether there will be a retry, and
it misses an unknown task, a result that cannot be stored and the errors of outer middleware. An
*observer* surrounds the whole attempt, and is told its outcome. It can change nothing: its own
errors are only logged. None of this is public.
"""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, NamedTuple

from jobs.attempt.current import CurrentJob
from jobs.conf.caching import cache_until_tasks_setting_changes
from jobs.definition.middleware import Middleware, middleware_instances
from jobs.definition.tasks_api import TaskResult
from jobs.exceptions import TimedOut
from jobs.store.rows import JobRow, Outcome

logger = logging.getLogger("jobs")


class AttemptReport(NamedTuple):
    """What an observer is told."""

    ending: str  # An `Ending`, "snoozed", "suspended", "handed_back" or "completed".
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
    """The base class of the middleware that reports to a monitoring service.

    One that also wants to hear of the jobs that fail with no runner left to observe them defines
    `_report_failure(result, error)`, which is called in a job of its own.
    """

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


def report_unobserved_failure(result: TaskResult[Any, Any]) -> None:
    """Tell of a job whose process died before its last attempt could be reported.

    The supervisor or the leader has recorded the error. It was never raised, so its stored
    traceback is only the name of its class and its message.
    """
    last = result.errors[-1]
    message = last.traceback.removeprefix(f"{last.exception_class_path}: ").strip()
    for observer in observers():
        if report_failure := getattr(observer, "_report_failure", None):
            report_failure(result, last.exception_class(message))


def flush_observers(timeout: float) -> None:
    """Each gets a thread, because an SDK may take longer than it is told to."""

    def flush(observer: Observer) -> None:
        with _errors_logged():
            observer._flush(timeout)

    threads = [threading.Thread(target=flush, args=[each], daemon=True) for each in observers()]
    deadline = time.monotonic() + timeout
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))


@contextmanager
def _errors_logged() -> Iterator[None]:
    try:
        yield
    except Exception:
        logger.exception("A middleware could not report on a job. The job is not affected.")
