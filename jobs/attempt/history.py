"""A job's earlier attempts, in the result that its task and the receivers of its signals see.

They have no limit in number, and each may have 32 kB of traceback. So the claim does not bring
them, and the process that runs the job reads them only if someone can be expected to look.
"""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from django.core.exceptions import SynchronousOnlyOperation
from django.db import Error as DatabaseError
from django.db import connections

from jobs.definition.django_internals import with_lazy_history
from jobs.definition.tasks_api import Task, TaskResult
from jobs.store import reading, results
from jobs.store.connection import CallerConnection
from jobs.store.rows import JobRow


def result_for_attempt(job: JobRow, task: Task[..., Any]) -> TaskResult[Any, Any]:
    if job.attempt == 1:
        return results.from_row(job, task)

    def read() -> TaskResult[Any, Any]:
        return results.from_row(job, task, reading.history_before(CallerConnection(), job))

    def read_from_anywhere() -> TaskResult[Any, Any]:
        try:
            return read()
        except SynchronousOnlyOperation:  # The one who looks is an `async def`.
            with ThreadPoolExecutor(max_workers=1) as other_thread:
                result = other_thread.submit(read)
                other_thread.submit(connections.close_all)
            return result.result()

    if task.takes_context:  # It may look where no query can be sent, as in an aborted transaction.
        with suppress(DatabaseError):  # It may also never look, and need no connection at all.
            return read()
    return with_lazy_history(results.from_row(job, task), job.attempt, read_from_anywhere)


def failed_attempts(job: JobRow) -> int:
    """Count the job's `failures`, and the attempts of workers that did not know its task."""
    if job.attempt <= job.failures + 1:
        return job.failures
    try:
        return reading.count_failed_attempts(CallerConnection(), job.id)
    except DatabaseError:  # Too low a count only gives the job another attempt.
        return job.failures
