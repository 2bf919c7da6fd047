"""Deleting finished jobs that are older than their `KEEP_` period."""

from jobs.conf.options import Options
from jobs.store.connection import BATCH, Connection

# The dependencies on `job` whose dependent job may still run, and so read `job`'s result. That
# includes a dependent job that has failed, because it may be retried.
OPEN_DEPENDENCIES = """
    SELECT FROM jobs_dependency WHERE upstream_id = job.id
        AND (SELECT state FROM jobs_job WHERE id = job_id) NOT IN ('completed', 'cancelled')
"""

# A job is kept while it has such a dependent job, unless it has failed and stalls one. The stalled
# job would wait for ever, and deleting the failed job is what gets it cancelled.
IS_NEEDED = f"""
    EXISTS ({OPEN_DEPENDENCIES} OFFSET 0)
    AND NOT (job.state = 'failed' AND EXISTS ({OPEN_DEPENDENCIES} AND NOT always OFFSET 0))
"""

LOCK_OLD_JOBS = f"""
    SELECT ARRAY(
        SELECT id::text
        FROM (
            VALUES ('completed', %(completed)s), ('cancelled', %(cancelled)s),
                ('failed', %(failed)s)
        ) AS keep (state, seconds), LATERAL (
            SELECT id FROM jobs_job AS job
            WHERE state = keep.state AND NOT ({IS_NEEDED})
                AND finished_at < statement_timestamp() - seconds * interval '1 second'
            ORDER BY finished_at LIMIT {BATCH} FOR UPDATE SKIP LOCKED
        ) AS old
        LIMIT {BATCH}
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


def delete_old_jobs(db: Connection, options: Options) -> int:
    """Delete a batch of old jobs with all that belongs to them, and return how many."""
    keep = {
        "completed": options.keep_completed,
        "cancelled": options.keep_cancelled,
        "failed": options.keep_failed,
    }
    with db.atomic():
        [(ids,)] = db.query(LOCK_OLD_JOBS, keep)
        if not ids:
            return 0
        [(deleted,)] = db.query(DELETE_JOBS, {"ids": ids})
    return int(deleted)
