"""Events, which others send to a job.

One row of `jobs_step`, of the kind `sent`, decides how a wait for an event ends. The sender inserts
it with the payload. Once the wait's time is up, the job inserts it with none. Only one of the two
inserts can succeed, so a sender is told that its event counts exactly if the job will get it.
"""

from typing import NamedTuple

from jobs.store.connection import Connection
from jobs.store.notify import CHANNEL, SOMETHING_CHANGED
from jobs.store.states import StepKind


def _has_timed_out(job_id: str, name: str) -> str:
    return f"""EXISTS (
        SELECT FROM jobs_step
        WHERE job_id = {job_id} AND kind = '{StepKind.EVENT}' AND name = {name}
            AND due_at <= statement_timestamp()
    )"""


# This is about a row of `jobs_job` that is named `job`, and that waits for an event.
HAS_COME_OR_TIMED_OUT = f"""(
    EXISTS (
        SELECT FROM jobs_step
        WHERE job_id = job.id AND kind = '{StepKind.SENT}' AND name = job.step_name
    )
    OR {_has_timed_out("job.id", "job.step_name")}
)"""

SEND = f"""
    WITH sent AS (
        INSERT INTO jobs_step (job_id, kind, name, value, started_at, finished_at)
        SELECT
            id, '{StepKind.SENT}', %(name)s, %(payload)s,
            statement_timestamp(), statement_timestamp()
        FROM jobs_job AS job
        WHERE id = %(job)s::uuid AND state <> 'completed'
            AND NOT {_has_timed_out("job.id", "%(name)s")}
        ON CONFLICT (job_id, kind, name) DO NOTHING
        RETURNING job_id
    ),
    -- A job that already waits for this event becomes available with the sender's commit.
    released AS (
        UPDATE jobs_job SET state = 'available', blocked = false, run_at = statement_timestamp()
        WHERE id = (
            SELECT id FROM jobs_job
            WHERE id = (TABLE sent) AND state = (SELECT 'waiting') AND blocked
                AND step_kind = '{StepKind.EVENT}' AND step_name = %(name)s
            FOR NO KEY UPDATE SKIP LOCKED
        )
        RETURNING queue
    ),
    -- Any other job may begin to wait before that commit, and would not see the event.
    reminded AS (
        INSERT INTO jobs_reminder (job_id, due_at)
        SELECT job_id, statement_timestamp() FROM sent WHERE NOT EXISTS (TABLE released)
    )
    SELECT CASE WHEN %(notifies)s
        THEN pg_notify('{CHANNEL}', coalesce((TABLE released), '{SOMETHING_CHANGED}'))
    END
    FROM sent
"""

# If a sender was in time but has not committed, this waits to see whether it does.
TIME_OUT_IF_DUE = f"""
    INSERT INTO jobs_step (job_id, kind, name, started_at, finished_at)
    SELECT %(job)s::uuid, '{StepKind.SENT}', %(name)s, statement_timestamp(), statement_timestamp()
    WHERE {_has_timed_out("%(job)s::uuid", "%(name)s")}
    ON CONFLICT (job_id, kind, name) DO NOTHING
"""

READ = f"""
    SELECT value FROM jobs_step
    WHERE job_id = %(job)s::uuid AND kind = '{StepKind.SENT}' AND name = %(name)s
"""

TIME_OUT_NEXT = f"""
    UPDATE jobs_step SET due_at = statement_timestamp() WHERE id = (
        SELECT wait.id FROM jobs_job AS job JOIN jobs_step AS wait
            ON (wait.job_id, wait.kind, wait.name) = (job.id, job.step_kind, job.step_name)
        WHERE job.state = 'waiting' AND job.blocked AND wait.kind = '{StepKind.EVENT}'
            AND wait.due_at IS NOT NULL
        ORDER BY wait.due_at LIMIT 1
    )
    RETURNING job_id::text
"""


class EventEnding(NamedTuple):
    """How a wait for an event has ended."""

    payload: str | None  # It is None if the wait timed out.


def send(db: Connection, job_id: str, name: str, payload: str) -> bool:
    """Return whether the event was stored."""
    params = {"job": job_id, "name": name, "payload": payload, "notifies": db.notifies}
    return bool(db.query(SEND, params))


def end_wait_if_over(db: Connection, job_id: str, name: str) -> EventEnding | None:
    """Return None if the job has to go on waiting."""
    params = {"job": job_id, "name": name}
    db.query(TIME_OUT_IF_DUE, params)
    rows = db.query(READ, params)
    return EventEnding._make(rows[0]) if rows else None


def time_out_next_wait(db: Connection) -> str | None:
    """Bring the earliest timeout forward to now, as a test may, and return that job's id."""
    rows = db.query(TIME_OUT_NEXT)
    return rows[0][0] if rows else None
