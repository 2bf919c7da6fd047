"""`current_job()`, through which a task learns about its job and reports its progress."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from functools import cached_property
from typing import Any

from jobs.attempt import results
from jobs.definition.tasks_api import TaskResult
from jobs.store import reading
from jobs.store.connection import CallerConnection
from jobs.store.payload import encode_progress


class CurrentJob:
    """The running job, as its task sees it."""

    def __init__(
        self,
        id: str | None = None,
        attempt: int = 1,
        report_progress: Callable[[str], object] | None = None,
    ) -> None:
        self.id = id
        self.attempt = attempt
        self.stop_requested = False  # True once a shutdown, a cancel or a timeout has begun.
        self._report_progress = report_progress

    def set_progress(self, done: float, total: float | None = None, message: str = "") -> None:
        """Show how far the job has got, in the admin and over HTTP."""
        progress = encode_progress(done, total, message)
        if self._report_progress:
            self._report_progress(progress)

    @cached_property
    def upstream(self) -> list[TaskResult[Any, Any]]:
        """The results of the jobs that this one waited for, in the order given to `after`."""
        if not self.id:
            return []
        db = CallerConnection()
        return results.load(db, reading.upstream_ids(db, self.id))


running_job: ContextVar[CurrentJob] = ContextVar("running_job")


def current_job() -> CurrentJob:
    """Return the running job. Outside a job, return a stand-in that has no id and does nothing."""
    return running_job.get(None) or CurrentJob()
