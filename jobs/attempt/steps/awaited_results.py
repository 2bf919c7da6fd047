"""What `wait_for_jobs` returns or raises, once its jobs have ended."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jobs.definition.tasks_api import TaskResult
from jobs.exceptions import AwaitedJobFailed
from jobs.store import reading, results
from jobs.store.awaited_jobs import EndedJob
from jobs.store.connection import Connection
from jobs.store.expiry import EXPIRED_ERROR
from jobs.store.reading import History
from jobs.store.rows import JobRow, Timestamp


def check_all_completed(name: str, ids: Sequence[str], ended: Sequence[EndedJob]) -> None:
    failed = [(id, job) for id, job in zip(ids, ended, strict=True) if job.state != "completed"]
    if failed:
        # The job's own message is left out, since it may hold a secret that only its page masks.
        id, job = failed[0]
        how = "was cancelled" if job.state == "cancelled" else f"failed with {job.error_type}"
        raise AwaitedJobFailed(
            f"{len(failed):,} of the {len(ids):,} jobs of {name!r} did not complete. "
            f"The first, {job.task} {id}, {how}."
        )


def as_recorded(
    db: Connection, ids: list[str], ended: Sequence[EndedJob]
) -> list[TaskResult[Any, Any]]:
    """Return the results as they were when the wait ended. A job may have been retried since."""
    stored = {row.id: (row, history) for row, history, _ in reading.read_jobs(db, ids)}
    found = []
    for id, job in zip(ids, ended, strict=True):
        row, history = stored.get(id) or (bare_row(id, job.task), _history_of(job))
        expiry = job.error_message if job.error_type == EXPIRED_ERROR else None
        attempts_kept = job.attempt - (job.state == "completed")
        found.append(results.from_stored(with_ending(row, job), history[:attempts_kept], expiry))
    return found


def bare_row(id: str, task: str) -> JobRow:
    """This stands in for a job that has been deleted, or that was never stored."""
    known = {"id": id, "task": task, "queue": "default", "priority": 0, "arguments": "[[],{}]"}
    return JobRow._make(map(known.get, JobRow._fields))


def with_ending(row: JobRow, job: EndedJob) -> JobRow:
    finished_at = Timestamp(job.finished_at)
    row = row._replace(state=job.state, attempt=job.attempt, result=job.result)
    return row._replace(finished_at=finished_at, created_at=row.created_at or finished_at)


def _history_of(job: EndedJob) -> History:
    if not job.error_type:
        return ()
    return [("", job.error_type, f"{job.error_type}: {job.error_message}\n")]
