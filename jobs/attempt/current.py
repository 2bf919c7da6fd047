"""`current_job()`, through which a task learns about its job, reports progress and runs steps."""

from __future__ import annotations

from contextvars import ContextVar
from datetime import datetime
from functools import cached_property
from typing import Any

from jobs.attempt.policy import AttemptPolicy
from jobs.attempt.steps.journal import Attempt
from jobs.attempt.steps.methods import StepMethods
from jobs.attempt.steps.recorded import RecordedSteps
from jobs.conf.options import Options
from jobs.definition import registry
from jobs.definition.tasks_api import TaskResult
from jobs.masking.arguments import values_with_secrets
from jobs.store import reading, results
from jobs.store.connection import CallerConnection
from jobs.store.payload import decode, encode_progress


class CurrentJob(StepMethods):
    """The running job, as its task sees it. This class itself stands in where there is no job."""

    id: str | None = None
    attempt = 1
    stop_requested = False  # True once a shutdown, a cancel or a timeout has begun.

    @property
    def task(self) -> str | None:
        """The task's present path, even if the job was enqueued under one of its aliases."""
        return None

    @property
    def queue(self) -> str | None:
        return None

    @cached_property
    def meta(self) -> dict[str, Any]:
        """What the middleware stored at enqueue. A change lasts only for this attempt."""
        return {}

    @property
    def max_attempts(self) -> int:
        return 1

    @property
    def due_at(self) -> datetime | None:
        """The time from which this attempt could have started."""
        return None

    @cached_property
    def upstream(self) -> list[TaskResult[Any, Any]]:
        """The results of the jobs that this one waited for, in the order given to `after`."""
        return []

    def _step_values(self) -> list[tuple[str, Any]]:
        """This is for `jobs.contrib`, which masks the secrets that steps have returned."""
        return []

    def set_progress(self, done: float, total: float | None = None, message: str = "") -> None:
        """Show how far the job has got, in the admin and over HTTP."""
        encode_progress(done, total, message)  # Bad values raise here as they would in a job.


class RunningJob(CurrentJob):
    """Works each answer out when it is asked, since most jobs ask nothing."""

    id: str
    _steps_in_use: RecordedSteps | None = None

    def __init__(self, attempt: Attempt, options: Options) -> None:
        self._row = row = attempt.job
        self.id, self.attempt = row.id, row.attempt
        self._attempt, self._options = attempt, options

    @property
    def _steps(self) -> RecordedSteps:
        self._steps_in_use = self._steps_in_use or RecordedSteps(self._attempt)
        return self._steps_in_use

    @property
    def task(self) -> str:
        task = registry.find(self._row.task)
        return task.module_path if task else self._row.task

    @property
    def queue(self) -> str:
        return self._row.queue

    @cached_property
    def meta(self) -> dict[str, Any]:
        return decode(self._row.meta) if self._row.meta else {}

    @property
    def max_attempts(self) -> int:
        return AttemptPolicy.of_path(self._row.task, self._options).max_attempts

    @property
    def due_at(self) -> datetime | None:
        return results.to_datetime(self._row.run_at)

    @cached_property
    def upstream(self) -> list[TaskResult[Any, Any]]:
        db = CallerConnection()
        return results.load(db, reading.upstream_ids(db, self.id))

    def _step_values(self) -> list[tuple[str, Any]]:
        steps = self._steps_in_use
        return values_with_secrets(steps.journal.values_at_hand()) if steps else []

    def set_progress(self, done: float, total: float | None = None, message: str = "") -> None:
        progress = encode_progress(done, total, message)
        if not (self._steps_in_use and self._steps_in_use.journal.writer.must_hold_progress):
            self._attempt.report_progress(progress)


running_job: ContextVar[CurrentJob] = ContextVar("running_job")


def current_job() -> CurrentJob:
    """Return the running job. Outside a job, return a stand-in that has no id and does nothing."""
    return running_job.get(None) or CurrentJob()
