"""Deleting finished jobs that are older than their `KEEP_` period."""

from collections.abc import Iterator

from jobs.conf.options import Options
from jobs.store.bookmarks import START
from jobs.store.connection import BATCH, Connection
from jobs.store.payload import dumps

# The dependencies on `job` whose dependent job may still run, and so read `job`'s result. That
# includes a dependent job that has failed, because it may be retried, and one that was cancelled
# after it had begun to wait in a step.
OPEN_DEPENDENCIES = """
    SELECT FROM jobs_dependency WHERE upstream_id = job.id
        AND (
            SELECT state <> 'completed' AND (state <> 'cancelled' OR step_id IS NOT NULL)
            FROM jobs_job WHERE id = job_id
        )
"""

# A job is kept while it has such a dependent job, unless it has failed and stalls one. The stalled
# job would wait for ever, and deleting the failed job is what gets it cancelled. But even that
# waits for the dependent jobs that are free to run, such as those of failure hooks, and for
# a job that waits for it in a step, which a retry can still bring to its end.
IS_NEEDED = f"""
    EXISTS ({OPEN_DEPENDENCIES} OFFSET 0)
    AND NOT (
        job.state = 'failed' AND EXISTS ({OPEN_DEPENDENCIES} AND NOT always OFFSET 0)
        AND NOT EXISTS (
            {OPEN_DEPENDENCIES}
                AND (step_id IS NOT NULL OR NOT (SELECT blocked FROM jobs_job WHERE id = job_id))
            OFFSET 0
        )
    )
"""

_KEEP = """
    (VALUES ('completed', %(completed)s), ('cancelled', %(cancelled)s), ('failed', %(failed)s))
        AS keep (state, seconds)
"""
_IS_OLD = "finished_at < statement_timestamp() - seconds * interval '1 second'"

# The next old jobs in each state. The index cannot tell apart the jobs that finished at one time,
# so they all come together.
OLD_JOBS = f"""
    SELECT keep.state, ids, to_json(latest) FROM {_KEEP}, LATERAL (
        SELECT array_agg(id::text) AS ids, max(finished_at) AS latest FROM (
            SELECT id, finished_at FROM jobs_job
            WHERE state = keep.state AND {_IS_OLD}
                AND finished_at > (%(after)s::json ->> keep.state)::timestamptz
            ORDER BY finished_at FETCH FIRST {BATCH} ROWS WITH TIES
        ) AS old
    ) AS batch
    WHERE ids IS NOT NULL
"""

UNNEEDED_JOBS = f"""
    SELECT ARRAY(
        SELECT id::text FROM jobs_job AS job WHERE id = ANY(%(ids)s::uuid[]) AND NOT ({IS_NEEDED})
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
    steps AS (DELETE FROM jobs_step WHERE job_id = ANY(ARRAY(TABLE gone))),
    reminders AS (DELETE FROM jobs_reminder WHERE job_id = ANY(ARRAY(TABLE gone))),
    logs AS (DELETE FROM jobs_attemptlog WHERE job_id = ANY(ARRAY(TABLE gone))),
    submissions AS (DELETE FROM jobs_submission WHERE job_id = ANY(ARRAY(TABLE gone)))
    SELECT count(*) FROM gone
"""

# The first release's cleaner knows nothing of steps and logs, and so leaves them behind.
DELETE_ORPHANS = f"""
    -- This hops from one job that has steps or logs to the next, however many each has. It goes
    -- from new ids to old ones, since a walk toward the new might never catch up and start again.
    WITH RECURSIVE owner (id, number) AS (
        SELECT coalesce(nullif(%(before)s::uuid, '{START}'), '{"f" * 32}'), 0
        UNION ALL
        SELECT greatest(
            (SELECT job_id FROM jobs_step WHERE job_id < owner.id ORDER BY 1 DESC LIMIT 1),
            (SELECT job_id FROM jobs_attemptlog WHERE job_id < owner.id ORDER BY 1 DESC LIMIT 1)
        ), number + 1
        FROM owner WHERE number < {BATCH} AND id IS NOT NULL
    ),
    gone AS MATERIALIZED (
        SELECT id FROM owner
        WHERE number > 0 AND id IS NOT NULL
            AND (SELECT true FROM jobs_job WHERE id = owner.id) IS NULL
    ),
    steps AS (DELETE FROM jobs_step WHERE job_id = ANY(ARRAY(TABLE gone))),
    reminders AS (DELETE FROM jobs_reminder WHERE job_id = ANY(ARRAY(TABLE gone))),
    logs AS (DELETE FROM jobs_attemptlog WHERE job_id = ANY(ARRAY(TABLE gone)))
    SELECT EXISTS (TABLE gone), (SELECT id::text FROM owner WHERE number = {BATCH})
"""


def old_jobs(db: Connection, options: Options) -> Iterator[list[str]]:
    """Yield the ids of the jobs that are to be deleted. A batch may be empty.

    Each batch goes on where the last one ended, so it costs the same however many old jobs must
    stay, as those of a stalled workflow do.
    """
    after = dict.fromkeys(_periods(options), "-infinity")
    while after:
        rows = db.query(OLD_JOBS, _periods(options) | {"after": dumps(after)})
        after = {state: latest for state, ids, latest in rows if len(ids) >= BATCH}
        old = [id for _, ids, _ in rows for id in ids]
        for start in range(0, len(old), BATCH):
            yield list(db.query(UNNEEDED_JOBS, {"ids": old[start : start + BATCH]})[0][0])


def delete_old_jobs(db: Connection, options: Options, ids: list[str]) -> int:
    """Delete these jobs with all that belongs to them, and return how many that was."""
    with db.atomic():
        [(locked,)] = db.query(LOCK_OLD_JOBS, _periods(options) | {"ids": ids})
        [(deleted,)] = db.query(DELETE_JOBS, {"ids": locked})
    return int(deleted)


def delete_orphans(db: Connection, before: str) -> tuple[bool, str | None]:
    """Look at the steps and logs of a batch of jobs whose ids come before this one, or the newest.

    Returns whether any were deleted, and the last of those ids unless no others follow it.
    """
    [(has_deleted, last_id)] = db.query(DELETE_ORPHANS, {"before": before})
    return has_deleted, last_id


def _periods(options: Options) -> dict[str, object]:
    return {
        "completed": options.keep_completed,
        "cancelled": options.keep_cancelled,
        "failed": options.keep_failed,
    }
