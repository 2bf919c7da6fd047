"""Reading jobs back."""

from collections.abc import Sequence

from jobs.store.connection import Connection
from jobs.store.expiry import EXPIRED_ERROR
from jobs.store.rows import JOB_ROW, JobRow
from jobs.store.states import StepKind

# The worker, the error's type and the traceback of each of a job's kept attempts, oldest first.
History = Sequence[tuple[str, str, str]]

# Only a job with an error type has kept attempts, so other jobs skip the subquery.
READ_JOBS = f"""
    SELECT {JOB_ROW}, CASE WHEN error_type IS NOT NULL THEN (
        SELECT json_agg(json_build_array(worker, error_type, traceback) ORDER BY number)
        FROM jobs_attempt WHERE job_id = job.id
    ) END,
    CASE WHEN error_type = '{EXPIRED_ERROR}' AND state = 'cancelled' AND NOT cancel_requested
        THEN error_message
    END
    FROM jobs_job AS job WHERE id = ANY(%(ids)s::uuid[])
"""

READ_FAILURE = f"""
    SELECT {JOB_ROW}, last.worker, date_part('epoch', last.started_at),
        date_part('epoch', last.finished_at)
    FROM jobs_job AS job JOIN jobs_attempt AS last ON last.job_id = job.id
    WHERE job.id = %(job)s::uuid AND last.number = %(attempt)s
"""

READ_HISTORY = """
    SELECT worker, error_type, traceback FROM jobs_attempt
    WHERE job_id = %(job)s::uuid AND number < %(attempt)s ORDER BY number
"""

COUNT_FAILED_ATTEMPTS = f"""
    SELECT count(*) FROM jobs_attempt
    WHERE job_id = %(job)s::uuid AND ending IN ('failed', 'timed_out')
        -- The count starts afresh with each step that the job records.
        AND finished_at > ALL(
            SELECT coalesce(finished_at, started_at) FROM jobs_step
            WHERE job_id = %(job)s::uuid AND kind <> '{StepKind.SENT}'
        )
"""

READ_UPSTREAM_IDS = """
    SELECT upstream_id::text FROM jobs_dependency
    WHERE job_id = %(job)s::uuid AND step_id IS NULL ORDER BY id
"""


def read_jobs(db: Connection, ids: list[str]) -> list[tuple[JobRow, History, str | None]]:
    """Return those of the jobs that exist, in the order given. The text says if one has expired."""
    if not ids:
        return []
    rows = db.query(READ_JOBS, {"ids": ids})
    found = {row[0]: (JobRow._make(row), history or (), expiry) for row, history, expiry in rows}
    return [found[id] for id in ids if id in found]


def read_failure(db: Connection, job_id: str, attempt: int) -> tuple[JobRow, History] | None:
    """Return the job as it was when this attempt made it fail. It may have been retried since."""
    for row, worker, began, ended in db.query(READ_FAILURE, {"job": job_id, "attempt": attempt}):
        job = JobRow._make(row)._replace(state="failed", attempt=attempt, result=None)
        job = job._replace(worker=worker, attempted_at=began, finished_at=ended)
        return job, history_before(db, job._replace(attempt=attempt + 1))
    return None


def history_before(db: Connection, job: JobRow) -> History:
    """Return the attempts that came before the one for which the job was claimed."""
    return db.query(READ_HISTORY, {"job": job.id, "attempt": job.attempt})


def count_failed_attempts(db: Connection, job_id: str) -> int:
    return int(db.query(COUNT_FAILED_ATTEMPTS, {"job": job_id})[0][0])


def existing_ids(db: Connection, ids: list[str]) -> set[str]:
    rows = db.query("SELECT id::text FROM jobs_job WHERE id = ANY(%(ids)s::uuid[])", {"ids": ids})
    return {id for (id,) in rows}


def upstream_ids(db: Connection, job_id: str) -> list[str]:
    """Return the ids of the job's upstream jobs, in the order that was given to `after`."""
    return [id for (id,) in db.query(READ_UPSTREAM_IDS, {"job": job_id})]
