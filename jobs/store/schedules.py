"""The rows that remember when each recurring task last ran and is next due."""

from datetime import UTC, datetime
from typing import NamedTuple

from jobs.store.connection import Connection


class ScheduleRow(NamedTuple):
    """A schedule as it was read, with the state of its latest job and the time of reading."""

    recurrence: str
    next_at: datetime
    last_at: datetime | None
    run_requested: bool
    paused: bool
    job_id: str | None
    job_state: str | None  # None if there is no such job, or it has been deleted.
    now: datetime


READ = """
    SELECT
        task, recurrence, date_part('epoch', next_at), date_part('epoch', last_at), run_requested,
        paused_at IS NOT NULL, job_id::text, (SELECT state FROM jobs_job WHERE id = job_id),
        date_part('epoch', statement_timestamp())
    FROM jobs_schedule WHERE task = ANY(%(tasks)s::text[])
"""

RECORD_TICK = """
    -- If the job that stands for the tick is waiting for a retry, it becomes due now.
    WITH made_due AS (
        UPDATE jobs_job SET state = 'available', run_at = statement_timestamp()
        WHERE id = ANY(ARRAY(
            SELECT id FROM jobs_job WHERE id = %(job)s::uuid AND state = (SELECT 'retryable')
            FOR NO KEY UPDATE SKIP LOCKED
        ))
    )
    UPDATE jobs_schedule SET
        job_id = %(job)s::uuid, last_at = statement_timestamp(), next_at = %(next_at)s,
        run_requested = false
    WHERE task = %(task)s
"""


def utc(timestamp: float) -> datetime:
    return datetime.fromtimestamp(timestamp, UTC)


def now(db: Connection) -> datetime:
    return utc(db.query("SELECT date_part('epoch', statement_timestamp())")[0][0])


def read(db: Connection, tasks: list[str]) -> dict[str, ScheduleRow]:
    rows = db.query(READ, {"tasks": tasks})
    return {
        task: ScheduleRow(
            rule, utc(next_at), last_at and utc(last_at), requested, paused, job, state, utc(at)
        )
        for task, rule, next_at, last_at, requested, paused, job, state, at in rows
    }


def lock(db: Connection, task: str) -> ScheduleRow | None:
    """Lock and read the schedule, or return None if someone else has it locked.

    Only the holder of this lock enqueues a tick, so two leaders cannot both enqueue it.
    """
    locked = db.query(
        "SELECT true FROM jobs_schedule WHERE task = %(task)s FOR UPDATE SKIP LOCKED",
        {"task": task},
    )
    # Only a statement that begins after the lock is sure to see the previous holder's job.
    return read(db, [task])[task] if locked else None


def add(db: Connection, task: str, recurrence: str, next_at: datetime) -> None:
    """Create the schedule's row, unless it has one."""
    db.query(
        """
        INSERT INTO jobs_schedule (task, recurrence, next_at)
        VALUES (%(task)s, %(recurrence)s, %(next_at)s) ON CONFLICT DO NOTHING
        """,
        {"task": task, "recurrence": recurrence, "next_at": next_at},
    )


def change_recurrence(db: Connection, task: str, recurrence: str, next_at: datetime) -> None:
    db.query(
        """
        UPDATE jobs_schedule SET recurrence = %(recurrence)s, next_at = %(next_at)s
        WHERE task = %(task)s
        """,
        {"task": task, "recurrence": recurrence, "next_at": next_at},
    )


def record_tick(db: Connection, task: str, job_id: str, next_at: datetime) -> None:
    """Record that this job stands for the tick that was due, and when the next tick is."""
    db.query(RECORD_TICK, {"task": task, "job": job_id, "next_at": next_at})


def request_run(db: Connection, task: str) -> None:
    db.query("UPDATE jobs_schedule SET run_requested = true WHERE task = %(task)s", {"task": task})


def set_paused(db: Connection, task: str, by: str | None) -> None:
    """Pause the schedule in the name of `by`, or resume it if `by` is None."""
    db.query(
        """
        UPDATE jobs_schedule SET
            paused_by = coalesce(%(by)s::text, ''),
            paused_at = CASE WHEN %(by)s::text IS NOT NULL THEN statement_timestamp() END
        WHERE task = %(task)s
        """,
        {"task": task, "by": by},
    )
