"""Making scheduled jobs and retries available once their time has come."""

from jobs.store import notify
from jobs.store.connection import BATCH, Connection

PROMOTE = f"""
    WITH promoted AS (
        UPDATE jobs_job SET state = 'available' WHERE id = ANY(ARRAY(
            SELECT id FROM jobs_job
            WHERE state IN ('scheduled', 'retryable') AND run_at <= statement_timestamp()
            ORDER BY run_at LIMIT {BATCH} FOR NO KEY UPDATE SKIP LOCKED
        ))
        RETURNING id
    )
    SELECT count(*) FROM promoted
"""


def promote_due_jobs(db: Connection) -> int:
    """Make a batch of due jobs available, and return how many."""
    [(promoted,)] = db.query(PROMOTE)
    if promoted:
        notify.something_changed(db)
    return int(promoted)
