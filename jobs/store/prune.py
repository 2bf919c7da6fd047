"""Deleting finished jobs that are older than their `KEEP_` period."""

from jobs.conf.options import Options
from jobs.store.connection import BATCH, IS_NOT_BAD, Connection

# The dependencies on `job` whose dependent job may still run, and so read `job`'s result. That
# includes a dependent job that has failed, because it may be retried.
OPEN_DEPENDENCIES = """
    SELECT FROM jobs_dependency WHERE upstream_id = job.id
        AND (SELECT state FROM jobs_job WHERE id = job_id) NOT IN ('completed', 'cancelled')
"""

# A job is kept while it has such a dependent job, unless it has failed and stalls one. The stalled
# job would wait for ever, and deleting the failed job is what gets it cancelled. But even that
# waits for the dependent jobs that are free to run, such as those of failure hooks.
IS_NEEDED = f"""
    EXISTS ({OPEN_DEPENDENCIES} OFFSET 0)
    AND NOT (
        job.state = 'failed' AND EXISTS ({OPEN_DEPENDENCIES} AND NOT always OFFSET 0)
        AND NOT EXISTS (
            {OPEN_DEPENDENCIES} AND NOT (SELECT blocked FROM jobs_job WHERE id = job_id) OFFSET 0
        )
    )
"""

_KEEP = """
    (VALUES ('completed', %(completed)s), ('cancelled', %(cancelled)s), ('failed', %(failed)s))
        AS keep (state, seconds)
"""
_IS_OLD = "finished_at < statement_timestamp() - seconds * interval '1 second'"

OLD_JOBS = f"""
    SELECT ARRAY(
        SELECT id::text FROM {_KEEP}, LATERAL (
            SELECT id FROM jobs_job AS job
            WHERE state = keep.state AND {_IS_OLD} AND {IS_NOT_BAD} AND NOT ({IS_NEEDED})
            ORDER BY finished_at LIMIT {BATCH}
        ) AS old
        LIMIT {BATCH}
    )
"""

# Their age is checked again, because a job may have been retried since it was found.
LOCK_OLD_JOBS = f"""
    SELECT ARRAY(
        SELECT id::text FROM jobs_job AS job
        WHERE id = ANY(%(ids)s::uuid[])
            AND (SELECT {_IS_OLD} FROM {_KEEP} WHERE keep.state = job.state)
        FOR UPDATE SKIP LOCKED
    )
"""

# IS_NEEDED is asked again now that the jobs are locked, because a caller may have committed a new
# dependent job after the first statement began. No foreign keys cascade, so the rows that belong
# to a job are deleted here.
DELETE_JOBS = f"""
    WITH gone AS (
        DELETE FROM jobs_job AS job WHERE id = ANY(%(ids)s::uuid[]) AND NOT ({IS_NEEDED})
        RETURNING id
    ),
    attempts AS (DELETE FROM jobs_attempt WHERE job_id = ANY(ARRAY(TABLE gone))),
    dependencies AS (DELETE FROM jobs_dependency WHERE job_id = ANY(ARRAY(TABLE gone))),
    submissions AS (DELETE FROM jobs_submission WHERE job_id = ANY(ARRAY(TABLE gone)))
    SELECT count(*) FROM gone
"""


def old_jobs(db: Connection, options: Options, bad_jobs: list[str]) -> list[str]:
    """Return the ids of a batch of jobs that are to be deleted."""
    return list(db.query(OLD_JOBS, _periods(options) | {"bad_jobs": bad_jobs})[0][0])


def delete_old_jobs(db: Connection, options: Options, ids: list[str]) -> int:
    """Delete these jobs with all that belongs to them, and return how many that was."""
    with db.atomic():
        [(locked,)] = db.query(LOCK_OLD_JOBS, _periods(options) | {"ids": ids})
        [(deleted,)] = db.query(DELETE_JOBS, {"ids": locked})
    return int(deleted)


def _periods(options: Options) -> dict[str, object]:
    return {
        "completed": options.keep_completed,
        "cancelled": options.keep_cancelled,
        "failed": options.keep_failed,
    }
