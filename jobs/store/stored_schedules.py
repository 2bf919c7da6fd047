"""The rows of stored schedules.

The column `check_at` says when the leader is to look at a row, so it never reads the others. Only
the holder of a row's lock enqueues its tick, in the transaction that moves the row on. So two
leaders cannot both enqueue a tick, and no crash can lose one.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from jobs.store.connection import Connection
from jobs.store.payload import dumps
from jobs.store.schedules import ITS_UNFINISHED_JOB, ScheduleRow, utc


class StoredCall(NamedTuple):
    """What a schedule enqueues. Every field is a column."""

    task: str
    arguments: str
    meta: str | None
    fair_key: str | None
    scope: str
    queue: str | None
    priority: int | None


class Timing(NamedTuple):
    """When it does so, in the order in which `read_recurrence` takes these columns."""

    every: float | None
    cron: str | None
    cron_timezone: str | None


class DueSchedule(NamedTuple):
    """A schedule as the leader has read it."""

    name: str
    call: StoredCall
    timing: Timing
    row: ScheduleRow


class Advance(NamedTuple):
    """What the leader has decided about one schedule."""

    name: str
    check_at: datetime | None
    job_id: str | None = None  # This and the next are given if it has ticked.
    next_at: datetime | None = None


def _columns(shape: type[StoredCall | Timing], table: str) -> str:
    return ", ".join(f"{table}.{field}" for field in shape._fields)


_GIVEN = (*StoredCall._fields, *Timing._fields)

SECONDS_UNTIL_NEXT_CHECK = """(
    SELECT date_part('epoch', check_at - statement_timestamp()) FROM jobs_storedschedule
    WHERE check_at IS NOT NULL ORDER BY check_at LIMIT 1
)"""

# Under another timing, a tick that is due still runs, and a period counts from the last tick.
_NEXT_AT_WHEN_REPLACED = f"""
    CASE
        WHEN ({_columns(Timing, "old")}) IS NOT DISTINCT FROM ({_columns(Timing, "excluded")})
            OR old.next_at <= statement_timestamp() THEN old.next_at
        ELSE coalesce(old.last_at + excluded.every * interval '1 second', excluded.next_at)
    END
"""

# The leader looks at a replaced row at once, and then works out when to look again.
SAVE = f"""
    INSERT INTO jobs_storedschedule AS old (name, {", ".join(_GIVEN)}, next_at, check_at)
    VALUES (%(name)s, {", ".join(f"%({name})s" for name in _GIVEN)}, %(next_at)s, %(next_at)s)
    ON CONFLICT (name) DO UPDATE SET
        {", ".join(f"{name} = excluded.{name}" for name in _GIVEN)},
        next_at = {_NEXT_AT_WHEN_REPLACED}, check_at = statement_timestamp(), error = NULL,
        job_is_outdated = old.job_is_outdated
            OR (old.task, old.arguments, old.scope)
                <> (excluded.task, excluded.arguments, excluded.scope)
    -- Only a row that has just been inserted has no xmax.
    RETURNING xmax = 0
"""

# The locks end with the statement. They are taken so that locked rows cannot fill the batch.
DUE_NAMES = f"""
    SELECT ARRAY(
        SELECT name FROM jobs_storedschedule WHERE check_at <= statement_timestamp()
        ORDER BY check_at LIMIT %(most)s FOR UPDATE SKIP LOCKED
    ), {SECONDS_UNTIL_NEXT_CHECK}
"""

LOCK = """
    SELECT ARRAY(
        SELECT name FROM jobs_storedschedule
        WHERE name = ANY(%(names)s::text[]) AND (SELECT check_at) <= statement_timestamp()
        FOR UPDATE SKIP LOCKED
    )
"""

READ = f"""
    SELECT
        name, json_build_array({_columns(StoredCall, "schedule")}),
        json_build_array({_columns(Timing, "schedule")}),
        date_part('epoch', next_at), date_part('epoch', statement_timestamp()),
        run_requested, paused_at IS NOT NULL,
        -- A job of an earlier call cannot stand for a tick, but the tick waits while it runs.
        -- One that sleeps or waits in a step holds the schedule up all the same.
        CASE WHEN job.id IS NOT NULL
            AND (job.state = 'running' OR job.is_suspended OR NOT job_is_outdated)
            THEN json_build_array(job.id, job.state, job.queue, job.is_suspended)
        END
    FROM jobs_storedschedule AS schedule {ITS_UNFINISHED_JOB}
    WHERE name = ANY(%(names)s::text[]) ORDER BY next_at, name
"""

ADVANCE = """
    UPDATE jobs_storedschedule AS schedule SET
        check_at = given.check_at, error = NULL,
        next_at = coalesce(given.next_at, schedule.next_at),
        job_id = coalesce(given.job_id, schedule.job_id),
        last_at = CASE WHEN given.job_id IS NULL THEN last_at ELSE statement_timestamp() END,
        job_is_outdated = job_is_outdated AND given.job_id IS NULL,
        run_requested = run_requested AND given.job_id IS NULL
    FROM json_to_recordset(%(advances)s::json)
        AS given (name text, check_at timestamptz, job_id uuid, next_at timestamptz)
    WHERE schedule.name = ANY(ARRAY[given.name])
"""

RECORD_ERROR = """
    UPDATE jobs_storedschedule AS schedule SET
        error = %(error)s, check_at = statement_timestamp() + %(seconds)s * interval '1 second'
    FROM (
        SELECT name, error FROM jobs_storedschedule WHERE name = %(name)s FOR UPDATE SKIP LOCKED
    ) AS old
    WHERE schedule.name = ANY(ARRAY[old.name])
    RETURNING old.error IS NULL
"""


def save(db: Connection, name: str, call: StoredCall, timing: Timing, first_tick: datetime) -> bool:
    """Make the schedule or replace it, and return whether it is new.

    A pause stays, and under the same timing the next tick.
    """
    params = {"name": name, **call._asdict(), **timing._asdict(), "next_at": first_tick}
    [(is_new,)] = db.query(SAVE, params)
    return bool(is_new)


def delete(db: Connection, name: str) -> bool:
    sql = "DELETE FROM jobs_storedschedule WHERE name = %(name)s RETURNING name"
    return bool(db.query(sql, {"name": name}))


def request_run(db: Connection, name: str) -> bool:
    return _change(db, name, "run_requested = true", {})


def set_paused(db: Connection, name: str, by: str | None) -> bool:
    changes = """
        paused_by = coalesce(%(by)s::text, ''),
        paused_at = CASE WHEN %(by)s::text IS NOT NULL THEN statement_timestamp() END
    """
    return _change(db, name, changes, {"by": by})


def _change(db: Connection, name: str, changes: str, params: dict[str, object]) -> bool:
    sql = f"""
        UPDATE jobs_storedschedule SET {changes}, check_at = statement_timestamp()
        WHERE name = %(name)s RETURNING name
    """
    return bool(db.query(sql, {"name": name, **params}))


def due_names(db: Connection, most: int) -> tuple[list[str], float | None]:
    """Return a batch of the schedules to look at, and the seconds until the first one's time."""
    [(names, seconds)] = db.query(DUE_NAMES, {"most": most})
    return names, seconds


def lock(db: Connection, names: Sequence[str]) -> list[DueSchedule]:
    """Lock and read those of the schedules that are still due, and that no one else has locked."""
    [(locked,)] = db.query(LOCK, {"names": list(names)})
    # Only a statement that begins after the lock is sure to see the previous holder's job.
    return read(db, locked)


def read(db: Connection, names: Sequence[str]) -> list[DueSchedule]:
    rows = db.query(READ, {"names": list(names)})
    return [
        DueSchedule(
            name,
            StoredCall._make(call),
            Timing._make(timing),
            ScheduleRow._make(["", utc(next_at), None, *flags, *(job or [None] * 4), utc(now)]),
        )
        for name, call, timing, next_at, now, *flags, job in rows
    ]


def advance(db: Connection, advances: Sequence[Advance]) -> None:
    given = [
        {field: None if value is None else str(value) for field, value in each._asdict().items()}
        for each in advances
    ]
    db.query(ADVANCE, {"advances": dumps(given)})


def record_error(db: Connection, name: str, error: str, retry_in: float) -> bool:
    """The tick stays due. Return whether the schedule was working until now."""
    rows = db.query(RECORD_ERROR, {"name": name, "error": error, "seconds": retry_in})
    return any(is_new for (is_new,) in rows)
