"""Reading and recording a job's steps. A runner sends these on the slot's own connection.

A record passes the *fence*, as an outcome does: it is written only if the job still has the
attempt's claim token. It also locks the job's row until it commits, so the job cannot be given to
another attempt in between. An atomic step's record is the last statement of its transaction, so
the step's writes commit only while its attempt has the job, and no task's code runs under the lock.

Unlike a supervisor, a runner waits if a caller has the job's row locked. That holds up one slot.
"""

from collections.abc import Collection
from functools import cache
from typing import NamedTuple

from jobs.store.connection import Connection
from jobs.store.events import EventEnding
from jobs.store.rows import ClaimKey
from jobs.store.states import StepKind

IS_ASLEEP = f"(state = 'scheduled' AND step_kind IS NOT DISTINCT FROM '{StepKind.SLEEP}')"


class StepRow(NamedTuple):
    """A recorded step or wait, in the order of the columns of `READ`."""

    id: int
    kind: str
    name: str
    value: str | None
    is_over: bool  # As of when it was read.
    due_at: float | None
    event: EventEnding | None = None


class NewStep(NamedTuple):
    """A step that has just returned, or a wait that is about to begin."""

    kind: StepKind
    name: str
    value: str | None = None
    seconds_taken: float = 0.0
    # A sleep or a timeout is given in one of these two ways.
    due_in: float | None = None
    due_at: float | None = None


class Recorded(NamedTuple):
    """The answer to a record that has passed the fence."""

    row: StepRow
    cancel_requested: bool


_ROW = """
    step.id, step.kind, step.name, step.value,
    step.finished_at IS NOT NULL OR (step.due_at <= statement_timestamp()) IS TRUE,
    date_part('epoch', step.due_at)
"""

# An event that the job has not yet waited for is left out, since there may be any number of those.
READ = f"""
    SELECT {_ROW}, sent.id IS NOT NULL, sent.value
    FROM jobs_step AS step LEFT JOIN LATERAL (
        SELECT id, value FROM jobs_step
        WHERE step.kind = '{StepKind.EVENT}'
            AND job_id = step.job_id AND kind = '{StepKind.SENT}' AND name = step.name
        OFFSET 0
    ) AS sent ON true
    WHERE step.job_id = %(job)s::uuid AND step.kind <> '{StepKind.SENT}'
"""

_HAS_CLAIM = "id = %(job)s::uuid AND claim = %(claim)s"

# An attempt's first record is progress, so the job's counts start afresh and it no longer expires.
# Its later records have nothing left to change, and only lock the row.
_RESTART_COUNTS = "failures = 0, abandons = 0, expires_at = NULL"
FIRST_FENCE = f"""
    UPDATE jobs_job SET {_RESTART_COUNTS} WHERE {_HAS_CLAIM} RETURNING id, cancel_requested
"""
LATER_FENCE = f"SELECT id, cancel_requested FROM jobs_job WHERE {_HAS_CLAIM} FOR NO KEY UPDATE"

INSERT_STEP = f"""
    INSERT INTO jobs_step AS step (job_id, kind, name, value, started_at, finished_at, due_at)
    SELECT
        id, %(kind)s, %(name)s, %(value)s,
        statement_timestamp() - %(seconds_taken)s::float8 * interval '1 second',
        CASE WHEN %(kind)s::text = '{StepKind.STEP}' THEN statement_timestamp() END,
        coalesce(
            to_timestamp(%(due_at)s::float8),
            statement_timestamp() + %(due_in)s::float8 * interval '1 second'
        )
    FROM job
"""

FINISH_WAIT = """
    UPDATE jobs_step AS step SET value = %(value)s, finished_at = statement_timestamp()
    WHERE id = %(step)s AND job_id = (SELECT id FROM job)
"""

# A running job has a result only by this statement. It then completes, however its attempt ends.
RECORD_RESULT = f"UPDATE jobs_job SET result = %(result)s WHERE {_HAS_CLAIM} RETURNING id"

END_SLEEPS = f"""
    UPDATE jobs_step SET due_at = least(due_at, statement_timestamp())
    WHERE (job_id, kind, name) IN (
        SELECT id, step_kind, step_name FROM jobs_job
        WHERE id = ANY(%(ids)s::uuid[]) AND {IS_ASLEEP} FOR NO KEY UPDATE
    )
"""


def read(db: Connection, job_id: str) -> list[StepRow]:
    return [
        StepRow._make([*row, EventEnding(payload) if has_ended else None])
        for *row, has_ended, payload in db.query(READ, {"job": job_id})
    ]


def record(db: Connection, attempt: ClaimKey, step: NewStep, *, is_first: bool) -> Recorded | None:
    """Return None if the attempt has lost its claim. So does `finish_wait`."""
    params = step._asdict() | {"kind": step.kind.value}
    return _write(db, attempt, INSERT_STEP, params, is_first)


def finish_wait(
    db: Connection, attempt: ClaimKey, wait: StepRow, value: str, *, is_first: bool
) -> Recorded | None:
    return _write(db, attempt, FINISH_WAIT, {"step": wait.id, "value": value}, is_first)


def record_result(db: Connection, attempt: ClaimKey, result: str) -> bool:
    """Record the work of a task with `atomic=True`, and return whether that passed the fence."""
    params = {"job": attempt[0], "claim": attempt[1], "result": result}
    return bool(db.query(RECORD_RESULT, params))


def end_sleeps(db: Connection, job_ids: Collection[str]) -> None:
    """A job that is woken in any other way finds that its sleep is not over, and sleeps on."""
    db.query(END_SLEEPS, {"ids": list(job_ids)})


def _write(
    db: Connection, attempt: ClaimKey, write: str, params: dict[str, object], is_first: bool
) -> Recorded | None:
    rows = db.query(_fenced(write, is_first), params | {"job": attempt[0], "claim": attempt[1]})
    return Recorded(StepRow(*rows[0][1:]), rows[0][0]) if rows else None


@cache
def _fenced(write: str, is_first: bool) -> str:
    return f"""
        WITH job AS ({FIRST_FENCE if is_first else LATER_FENCE})
        {write} RETURNING (SELECT cancel_requested FROM job), {_ROW}
    """
