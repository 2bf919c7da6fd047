"""Jobs that wait for other jobs.

A row of `jobs_dependency` says that a *dependent* job waits for an *upstream* job. The dependent
job is `waiting` and `blocked` until all its dependencies are met, and is then *released*. A job
that waits for an event is blocked too, and is released here unless the event's sender has done so.

Marking a dependency as met and releasing its job are separate statements, because of this race. Two
workers finish a job's last two upstream jobs at the same time. If each marked and checked in one
statement, neither would see the other's mark, and neither would release the job. With two
statements, the worker that checks later sees both marks.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from jobs.exceptions import Cancelled
from jobs.store import bookmarks, events, notify, reminders
from jobs.store.connection import BATCH, Connection
from jobs.store.payload import dumps
from jobs.store.states import StepKind

# Conditions on a dependency and its `upstream_state`, which is NULL if the cleaner has deleted the
# upstream job. A dependency that is broken can never be met. One on a failed job is neither met nor
# broken, because that job may be retried.
IS_BROKEN = "NOT always AND coalesce(upstream_state, 'cancelled') = 'cancelled'"
IS_MET = """(
    upstream_state = 'completed'
    OR always AND coalesce(upstream_state, 'failed') IN ('failed', 'cancelled')
)"""

# The dependencies of `job` that have become met or broken, and are not yet marked. `side` is the
# column by which they belong to it. `NOT (SELECT met)` hides the condition from the planner, which
# could otherwise read the whole index of unmet dependencies.
_DECIDED = f"""
    SELECT dependency.id FROM (
        SELECT id, always, (SELECT state FROM jobs_job WHERE id = upstream_id) AS upstream_state
        FROM jobs_dependency WHERE {{side}} = job.id AND NOT (SELECT met) OFFSET 0
    ) AS dependency
    WHERE {IS_MET} OR {IS_BROKEN}
"""

FIND_DECIDED = f"""
    SELECT ARRAY(
        SELECT decided.id FROM unnest(%(ids)s::uuid[]) AS job (id), LATERAL ({_DECIDED}) AS decided
    )
"""

APPLY_DECIDED = f"""
    -- The upstream states are read again, since a job may have been retried meanwhile.
    WITH dependency AS MATERIALIZED (
        SELECT *, (SELECT state FROM jobs_job WHERE id = upstream_id) AS upstream_state
        FROM jobs_dependency WHERE id = ANY(%(dependencies)s::bigint[])
        FOR NO KEY UPDATE SKIP LOCKED
    ),
    marked AS (
        UPDATE jobs_dependency SET met = true WHERE id = ANY(ARRAY(
            SELECT id FROM dependency WHERE {IS_MET}
        ))
        RETURNING job_id
    ),
    -- A waiting job with a broken dependency is cancelled, and says why.
    to_cancel AS MATERIALIZED (
        SELECT dependent.id, upstream_id, upstream_state FROM dependency, LATERAL (
            SELECT id FROM jobs_job WHERE id = dependency.job_id AND state = (SELECT 'waiting')
            FOR NO KEY UPDATE SKIP LOCKED
        ) AS dependent
        WHERE {IS_BROKEN}
    ),
    cancelled AS (
        UPDATE jobs_job AS job SET
            state = 'cancelled', finished_at = statement_timestamp(), unique_key = NULL,
            error_type = '{Cancelled.__module__}.{Cancelled.__name__}', error_place = '',
            error_message = 'It waited for job ' || upstream_id || ', which was '
                || coalesce(upstream_state, 'cleaned away') || '.'
        FROM to_cancel WHERE job.id = ANY(ARRAY[to_cancel.id])
        RETURNING job.id
    )
    SELECT ARRAY(SELECT job_id::text FROM marked), ARRAY(SELECT id::text FROM cancelled)
"""

# This is about a blocked row of `jobs_job` that is named `job`.
WAIT_IS_OVER = f"""
    CASE WHEN job.step_kind = '{StepKind.EVENT}' THEN {events.HAS_COME_OR_TIMED_OUT} ELSE (
        SELECT id FROM jobs_dependency WHERE job_id = job.id AND NOT met ORDER BY id LIMIT 1
    ) IS NULL END
"""

_READY_JOBS = f"""
    SELECT id FROM jobs_job AS job
    WHERE id = ANY(%(ids)s::uuid[]) AND state = (SELECT 'waiting') AND blocked AND {WAIT_IS_OVER}
"""

RELEASE = f"""
    -- A released job joins the back of its queue, or waits for its own `run_after` if that is
    -- later. The time that it has until it expires begins only then.
    WITH released AS (
        UPDATE jobs_job SET
            blocked = false, run_at = greatest(run_at, statement_timestamp()),
            expires_at = greatest(run_at, statement_timestamp()) + (expires_at - run_at),
            state = CASE WHEN run_at > statement_timestamp() THEN 'scheduled' ELSE 'available' END
        WHERE id = ANY(ARRAY({_READY_JOBS} FOR NO KEY UPDATE SKIP LOCKED))
        RETURNING id
    ),
    -- The leader tries again for the jobs that were locked.
    reminded AS (
        INSERT INTO jobs_reminder (job_id, due_at)
        SELECT id, statement_timestamp() + interval '1 second'
        FROM ({_READY_JOBS} EXCEPT TABLE released) AS skipped
    )
    SELECT count(*) FROM released
"""

NEXT_STRETCH = f"""
    WITH stretch AS MATERIALIZED (
        SELECT id, step_kind, step_name FROM jobs_job
        WHERE state = 'waiting' AND blocked AND id > %(after)s::uuid
        ORDER BY id LIMIT {BATCH}
    )
    SELECT
        ARRAY(
            SELECT job.id::text FROM stretch AS job
            WHERE {WAIT_IS_OVER} OR EXISTS ({_DECIDED.format(side="job_id")})
        ),
        (SELECT stretch.id::text FROM stretch ORDER BY stretch.id OFFSET {BATCH - 1})
"""


class Stretch(NamedTuple):
    """What was found among one batch of the blocked jobs."""

    overlooked: list[str]  # The jobs for which `release_if_ready` has something to do.
    last_id: str | None  # It is None if no blocked jobs come after these.


def protect_from_cleaner(db: Connection, ids: list[str]) -> set[str]:
    """Keep these jobs from being deleted until the caller commits, and return those that exist.

    The lock is the weakest there is, so workers can still claim and finish the jobs.
    """
    if not ids:
        return set()
    rows = db.query(
        "SELECT id::text FROM jobs_job WHERE id = ANY(%(ids)s::uuid[]) FOR KEY SHARE", {"ids": ids}
    )
    return {id for (id,) in rows}


def add_dependencies(db: Connection, dependencies: Mapping[tuple[str, str], bool]) -> None:
    """Take `always` for each pair of a dependent job's id and an upstream job's id."""
    db.query(
        """
        INSERT INTO jobs_dependency (job_id, upstream_id, always)
        SELECT (given->>0)::uuid, (given->>1)::uuid, (given->>2)::bool
        FROM json_array_elements(%(dependencies)s::json) AS given
        """,
        {"dependencies": dumps([(*pair, always) for pair, always in dependencies.items()])},
    )


def release_dependents(
    db: Connection, finished_ids: list[str], *, in_transaction: bool = False
) -> Iterator[int]:
    """Release or cancel the jobs that waited for these.

    It does one batch for each item that is taken from it, and yields how many jobs that changed.
    `run_all_batches` does all of the work at once. In a transaction it leaves reminders, because
    whoever finishes another of their upstream jobs meanwhile does not see its marks.
    """
    decided = _find_decided(db, "upstream_id", finished_ids)
    yield from _apply(db, decided, leaves_reminders=in_transaction)


def release_if_ready(db: Connection, blocked_ids: list[str]) -> Iterator[int]:
    """Release or cancel those of these jobs whose wait is over, in batches likewise."""
    yield from _apply(db, _find_decided(db, "job_id", blocked_ids))
    yield _release(db, blocked_ids)


def check_all_blocked_jobs(db: Connection) -> Iterator[int]:
    """Do `release_if_ready` for every job that waits for others or for an event."""
    after: str | None = bookmarks.START
    while after:
        overlooked, after = next_stretch(db, after)
        yield from release_if_ready(db, overlooked)


def next_stretch(db: Connection, after: str) -> Stretch:
    """Look at the blocked jobs whose ids come after this one."""
    return Stretch._make(db.query(NEXT_STRETCH, {"after": after})[0])


def _find_decided(db: Connection, side: str, job_ids: list[str]) -> list[int]:
    return db.query(FIND_DECIDED.format(side=side), {"ids": job_ids})[0][0] if job_ids else []


def _apply(
    db: Connection, dependencies: list[int], *, leaves_reminders: bool = False
) -> Iterator[int]:
    while dependencies:
        [(marked, cancelled)] = db.query(APPLY_DECIDED, {"dependencies": dependencies[:BATCH]})
        del dependencies[:BATCH]
        # A job that was just cancelled decides the dependencies on it in turn.
        dependencies += _find_decided(db, "upstream_id", cancelled)
        if leaves_reminders and marked:
            reminders.add(db, set(marked))
        yield len(cancelled) + _release(db, marked)


def _release(db: Connection, ids: list[str]) -> int:
    released: int = db.query(RELEASE, {"ids": list(set(ids))})[0][0] if ids else 0
    if released:
        notify.something_changed(db)
    return released
