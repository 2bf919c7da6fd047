"""Cancelling and retrying jobs, and pausing queues.

These run in a caller's transaction, not a worker's, so they may wait for a locked row. They lock
jobs in the order of their ids, so that two callers cannot deadlock.
"""

from jobs.store import awaited_jobs, workflows
from jobs.store.connection import Connection, run_all_batches
from jobs.store.limits import holds
from jobs.store.steps import IS_ASLEEP, end_sleeps

# A running job is only marked. Its worker sees the mark at its next poll and stops the job, and the
# job becomes `cancelled` when that attempt's outcome is written.
CANCEL = """
    UPDATE jobs_job AS job SET
        cancel_requested = true, unique_key = NULL,
        state = CASE state WHEN 'running' THEN state ELSE 'cancelled' END,
        finished_at = CASE WHEN state <> 'running' THEN statement_timestamp() END
    WHERE id = ANY(ARRAY(
        SELECT id FROM jobs_job WHERE id = ANY(%(ids)s::uuid[]) AND finished_at IS NULL
        ORDER BY id FOR NO KEY UPDATE
    ))
    RETURNING id::text, limit_key,
        state = 'cancelled' AND EXISTS (SELECT FROM jobs_dependency WHERE upstream_id = job.id)
"""

RETRY = f"""
    -- A finished job starts afresh as to crashes. Its failures stay counted, so a job that had used
    -- up its attempts gets exactly one more. Whoever retries a job wants it to run, however late.
    WITH locked AS MATERIALIZED (
        SELECT id, limit_key, run_at FROM jobs_job
        WHERE id = ANY(%(ids)s::uuid[])
            AND state IN ('failed', 'cancelled', 'scheduled', 'retryable')
            AND (%(wakes_sleepers)s OR NOT {IS_ASLEEP})
        ORDER BY id FOR NO KEY UPDATE
    ),
    retried AS (
        UPDATE jobs_job SET
            state = CASE WHEN blocked THEN 'waiting' ELSE 'available' END,
            run_at = statement_timestamp(), finished_at = NULL, cancel_requested = false,
            abandons = CASE WHEN finished_at IS NULL THEN abandons ELSE 0 END,
            suspect = suspect AND finished_at IS NULL, expires_at = NULL, paused = false
        WHERE id = ANY(ARRAY(SELECT id FROM locked))
        RETURNING id, blocked
    ),
    -- What a blocked job waits for may have come while it was cancelled.
    reminded AS (
        INSERT INTO jobs_reminder (job_id, due_at)
        SELECT id, statement_timestamp() FROM retried WHERE blocked
    ),
    -- A hold that was to last until the job's snooze ended, ends with that snooze.
    lifted AS (
        UPDATE jobs_hold AS hold SET expires_at = statement_timestamp() FROM locked
        WHERE hold.limit_key = locked.limit_key AND hold.expires_at = locked.run_at
    ),
    -- A dependent job that is still blocked must wait for the retried job again. One that has
    -- started sees to that itself, when it resumes.
    reopened AS (
        UPDATE jobs_dependency SET met = false
        WHERE upstream_id = ANY(ARRAY(SELECT id FROM retried)) AND met
            AND (SELECT blocked AND started_at IS NULL FROM jobs_job WHERE id = job_id)
    )
    SELECT id::text FROM retried
"""


def cancel(db: Connection, ids: list[str]) -> list[str]:
    """Cancel these jobs and their children, in a transaction. Return those that were changed."""
    rows = newest = db.query(CANCEL, {"ids": ids})
    changed = [id for id, _, _ in rows]
    # The children are read after their parent is locked, so it cannot add to them unseen.
    while children := awaited_jobs.children(db, [id for id, _, _ in newest]):
        newest = db.query(CANCEL, {"ids": children})
        rows = rows + newest
    # The room that a cancelled job was given goes to the next job of its key.
    holds.ask_for_rebalance(db, [key for _, key, _ in rows])
    upstream = [id for id, _, has_dependents in rows if has_dependents]
    run_all_batches(workflows.release_dependents(db, upstream, in_transaction=True))
    return changed


def retry(db: Connection, ids: list[str], *, wakes_sleepers: bool = False) -> list[str]:
    """Retry these jobs and what they await, in a transaction. Return those that were changed."""
    if wakes_sleepers:
        end_sleeps(db, ids)
    changed = newest = _retry(db, ids, wakes_sleepers)
    while awaited := awaited_jobs.to_retry_with(db, newest):
        newest = _retry(db, awaited, wakes_sleepers=False)
    return changed


def _retry(db: Connection, ids: list[str], wakes_sleepers: bool) -> list[str]:
    return [id for (id,) in db.query(RETRY, {"ids": ids, "wakes_sleepers": wakes_sleepers})]


def pause(db: Connection, queue: str, by: str) -> None:
    db.query(
        """
        INSERT INTO jobs_pause (queue, paused_by, paused_at)
        VALUES (%(queue)s, %(by)s, statement_timestamp()) ON CONFLICT DO NOTHING
        """,
        {"queue": queue, "by": by},
    )


def resume(db: Connection, queue: str) -> None:
    db.query("DELETE FROM jobs_pause WHERE queue = %(queue)s", {"queue": queue})
