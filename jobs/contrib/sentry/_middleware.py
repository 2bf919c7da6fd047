"""Gives each attempt a scope of its own, and makes one event of each failure."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sentry_sdk
from sentry_sdk.scope import use_isolation_scope
from sentry_sdk.utils import event_from_exception

from jobs.attempt.current import CurrentJob
from jobs.attempt.observing import AttemptReport, Observer, Report
from jobs.contrib.sentry._crons import CheckIn
from jobs.contrib.sentry._events import HIDDEN_EXC_INFO, EventEditor
from jobs.definition.tasks_api import TaskResult
from jobs.exceptions import Abandoned, TimedOut, UnknownTask, UnstorableValue
from jobs.store import reading
from jobs.store.connection import CallerConnection
from jobs.store.rows import JobRow

# The frames of these errors say nothing of the cause: they are the queue's own, or they show where
# the task happened to be. So they are grouped by task.
GROUPED_BY_TASK = (Abandoned, TimedOut, UnknownTask, UnstorableValue)


class SentryMiddleware(Observer):
    """Sends an event for each failed attempt. The project calls `sentry_sdk.init` itself."""

    cron_monitors = False  # A subclass sets this to have recurring tasks check in.

    def __init__(self) -> None:
        # What the project has set at start-up, such as tags, applies to every job.
        self._start_up_scope = sentry_sdk.get_isolation_scope().fork()

    @contextmanager
    def _observe(self, job: CurrentJob, row: JobRow) -> Iterator[Report]:
        task, scope = job.task or row.task, self._start_up_scope.fork()
        editor = EventEditor(job, row)
        scope.add_event_processor(editor.edit)
        _describe_job(scope, task, row)
        with use_isolation_scope(scope):
            check_in = CheckIn.of(row) if self.cron_monitors else None
            if check_in:
                check_in.begin()

            def report(attempt: AttemptReport) -> None:
                if attempt.error is not None:
                    editor.failure = attempt.error
                    is_repeat = editor.has_seen(attempt.error)
                    _capture(attempt.error, task, is_final=attempt.is_final, is_repeat=is_repeat)
                # After a snooze or an interruption, the job's next run goes on with the check-in.
                # A sleep or a wait ends it, since either may outlast the monitor's limit.
                if check_in and attempt.ending not in ("snoozed", "handed_back", "interrupted"):
                    check_in.end(is_ok=attempt.ending in ("completed", "suspended"))

            try:
                yield report
            finally:
                editor.forget_errors()

    def _report_failure(self, result: TaskResult[Any, Any], error: BaseException) -> None:
        [(row, *_)] = reading.read_jobs(CallerConnection(), [result.id])
        task = result.task.module_path
        with sentry_sdk.isolation_scope() as scope:
            _describe_job(scope, task, row._replace(attempt=result.attempts))
            _capture(error, task, is_final=True)
            # The check-in was begun before a timeout was counted as a failure.
            began = row._replace(failures=row.failures - isinstance(error, TimedOut))
            if self.cron_monitors and (check_in := CheckIn.of(began)):
                check_in.end(is_ok=False)

    def _flush(self, timeout: float) -> None:
        sentry_sdk.flush(timeout)


def _describe_job(scope: sentry_sdk.Scope, task: str, row: JobRow) -> None:
    scope.clear_breadcrumbs()
    scope.set_new_propagation_context()  # Otherwise all of a runner's jobs would share one trace.
    tags = {"task": task, "queue": row.queue, "job_id": row.id, "attempt": str(row.attempt)}
    for name, value in tags.items():
        scope.set_tag(name, value)


def _capture(error: BaseException, task: str, *, is_final: bool, is_repeat: bool = False) -> None:
    with sentry_sdk.new_scope() as scope:
        scope.set_tag("final", "true" if is_final else "false")
        if isinstance(error, GROUPED_BY_TASK):
            scope.fingerprint = [type(error).__name__, task]
        if not is_repeat:
            sentry_sdk.capture_exception(error)
            return
        # The task has logged this error before raising it. The SDK would drop our event as a
        # repeat, although only ours says whether the failure is final. So it is shown the error
        # only after that test, by the editor.
        event, hint = event_from_exception(error, sentry_sdk.get_client().options)
        sentry_sdk.capture_event(event, {HIDDEN_EXC_INFO: hint["exc_info"]})
