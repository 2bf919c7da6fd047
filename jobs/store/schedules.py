"""The rows that remember when each recurring task last ran and is next due."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from jobs.store.connection import Connection
from jobs.store.expiry import IS_NOT_EXPIRED
from jobs.store.steps import IS_ASLEEP


class ScheduleRow(NamedTuple):
    """A schedule as it was read, with its unfinished job and the time of reading."""

    recurrence: str
    next_at: datetime
    last_at: datetime | None  # When a job of the schedule last started.
    run_requested: bool
    paused: bool
    job_id: str | None  # This and the next three are None unless it has an unfinished job.
    job_state: str | None
    job_queue: str | None
    job_is_suspended: bool | None  # The job sleeps or waits in one of its steps.
    now: datetime


# This joins a schedule to its unfinished job, if it has one.
ITS_UNFINISHED_JOB = f"""
    LEFT JOIN LATERAL (
        SELECT id, state, queue, blocked OR {IS_ASLEEP} AS is_suspended FROM jobs_job
        WHERE id = job_id AND finished_at IS NULL
            -- A job that was enqueued to wait is a caller's, whatever an older leader has recorded.
            AND (started_at IS NOT NULL OR NOT blocked AND state <> 'scheduled')
            AND (state = 'running' OR {IS_NOT_EXPIRED})
        OFFSET 0
    ) AS job ON true
"""

READ = f"""
    SELECT
        schedule.task, recurrence, date_part('epoch', next_at), date_part('epoch', last_at),
        run_requested, paused_at IS NOT NULL, job.id::text, job.state, job.queue,
        job.is_suspended, date_part('epoch', statement_timestamp())
    FROM jobs_schedule AS schedule {ITS_UNFINISHED_JOB}
    WHERE schedule.task = ANY(%(tasks)s::text[])
"""

_LATEST_START = "(SELECT attempted_at FROM jobs_job WHERE id = job_id)"

RECORD_STARTS = f"""
    UPDATE jobs_schedule SET last_at = greatest(last_at, {_LATEST_START}) WHERE task = ANY(ARRAY(
        SELECT task FROM jobs_schedule
        WHERE task = ANY(%(tasks)s::text[]) AND {_LATEST_START} > coalesce(last_at, '-infinity')
        FOR UPDATE SKIP LOCKED
    ))
"""

# On the right of SET, `job_id` is still the previous job.
RECORD_TICK = f"""
    UPDATE jobs_schedule SET
        job_id = %(job)s::uuid, last_at = greatest(last_at, {_LATEST_START}),
        next_at = %(next_at)s, run_requested = false
    WHERE task = %(task)s
"""

# The job has to be in the state in which it was read, or the leader has to think again.
_UNCHANGED_JOB = """
    id = ANY(ARRAY(
        SELECT id FROM jobs_job WHERE id = %(job)s::uuid AND state = (SELECT %(state)s::text)
        FOR NO KEY UPDATE SKIP LOCKED
    ))
"""


def utc(timestamp: float) -> datetime:
    return datetime.fromtimestamp(timestamp, UTC)


def now(db: Connection) -> datetime:
    return utc(db.query("SELECT date_part('epoch', statement_timestamp())")[0][0])


def read(db: Connection, tasks: Sequence[str]) -> dict[str, ScheduleRow]:
    rows = db.query(READ, {"tasks": list(tasks)})
    return {
        task: ScheduleRow._make([rule, utc(next_at), last_at and utc(last_at), *rest, utc(at)])
        for task, rule, next_at, last_at, *rest, at in rows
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


def lock_all(db: Connection, tasks: Sequence[str]) -> set[str]:
    """Wait for the locks of these schedules, as a caller may, and return those that exist."""
    rows = db.query(
        """
        SELECT task FROM jobs_schedule WHERE task = ANY(%(tasks)s::text[]) ORDER BY task FOR UPDATE
        """,
        {"tasks": list(tasks)},
    )
    return {task for (task,) in rows}


def add(db: Connection, task: str, recurrence: str, next_at: datetime) -> None:
    """Create the schedule's row, unless it has one."""
    db.query(
        """
        INSERT INTO jobs_schedule (task, recurrence, next_at)
        VALUES (%(task)s, %(recurrence)s, %(next_at)s) ON CONFLICT DO NOTHING
        """,
        {"task": task, "recurrence": recurrence, "next_at": next_at},
    )


def rename(db: Connection, old: str, new: str) -> None:
    db.query(
        "UPDATE jobs_schedule SET task = %(new)s WHERE task = %(old)s", {"old": old, "new": new}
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


def record_starts(db: Connection, tasks: Sequence[str]) -> None:
    """Copy to each schedule when its job last started, so that the time outlives the job."""
    db.query(RECORD_STARTS, {"tasks": list(tasks)})


def make_job_due(db: Connection, row: ScheduleRow) -> bool:
    """End the wait of the schedule's job. Return False if that job is locked or has changed."""
    return _update_job(db, row, "state = 'available', run_at = statement_timestamp()", {})


def renew_expiry(db: Connection, row: ScheduleRow, seconds: float) -> bool:
    """Give the job a new tick's time. Return False if that job is locked or has changed."""
    renewed = "statement_timestamp() + %(seconds)s * interval '1 second'"
    changes = f"expires_at = CASE WHEN expires_at IS NOT NULL THEN {renewed} END"
    return _update_job(db, row, changes, {"seconds": seconds})


def move_job(db: Connection, row: ScheduleRow, queue: str) -> bool:
    """Put the schedule's job on this queue. Return False if that job is locked or has changed."""
    return _update_job(db, row, "queue = %(queue)s", {"queue": queue})


def _update_job(db: Connection, row: ScheduleRow, changes: str, params: dict[str, object]) -> bool:
    sql = f"UPDATE jobs_job SET {changes} WHERE {_UNCHANGED_JOB} RETURNING id"
    return bool(db.query(sql, {"job": row.job_id, "state": row.job_state, **params}))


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
