"""Claiming jobs under `max_running` and `rate_limit`.

Jobs that share a limit have the same *limit key*, and each job carries the limit's numbers. A key's
*room* is how many more of its jobs may start now.

No counter is kept, because a crash between counting up and counting down would lose room for ever.
Instead a worker locks the key, and counts the key's running jobs and recent starts. The lock and
the count are separate statements on purpose. Workers use READ COMMITTED, in which a statement sees
the database as it was when that statement began. So only one that begins after the lock was taken
sees all that the previous holder claimed.

A key or a job is *busy* while someone else has it locked. A worker never waits for either.

The jobs of a key without room would fill the front of their queue, and every claim would have to
step over them. So they are moved to `waiting`, and come back to `available` as room is made. That
is called *rebalancing* the key.

The odd spellings in the SQL steer the planner; `jobs.store` explains them.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import NamedTuple

from jobs.store import notify
from jobs.store.claiming import MARK_RUNNING, START_ORDER, WORKER_IS_LIVE, ClaimRequest
from jobs.store.connection import BATCH, IS_NOT_BAD, Connection
from jobs.store.expiry import IS_NOT_EXPIRED
from jobs.store.rows import JOB_ROW, JobRow

# A task's code begins a moment after its claim, and that moment varies. A start counts for this
# much longer than the rate's span, so that the limit also holds by the tasks' own clocks.
START_MARGIN = "interval '50 milliseconds'"

KEYS_AT_ONCE = 200
MOST_RETURNED_AT_ONCE = 100  # Of one key's jobs, from `waiting` to `available`.

# This returns the keys that we have locked, and leaves out the busy ones.
LOCK_KEYS = """
    SELECT name FROM unnest(%(keys)s::text[]) AS name
    WHERE pg_try_advisory_xact_lock(hashtextextended('jobs limit ' || name, 0))
"""

# The jobs of `key` that wait for nothing but room. This matches the index jobs_job_key_order.
IS_READY_JOB_OF_KEY = f"""
    limit_key = key.name AND NOT blocked AND state IN ('available', 'waiting') AND {IS_NOT_BAD}
    AND {IS_NOT_EXPIRED} AND NOT EXISTS (SELECT FROM jobs_pause WHERE queue = jobs_job.queue)
"""


def is_job_of_key_in(state: str) -> str:
    """Return the condition for the jobs of `key` in one state, on the index jobs_job_key_state."""
    return f"""
        limit_key = key.name AND NOT blocked AND finished_at IS NULL AND state = (SELECT '{state}')
    """


KEY_USAGE = f"""
    -- Each locked key, with the slots that it may have and how much of its limit is in use.
    key AS MATERIALIZED (
        SELECT
            name, slots,
            (SELECT count(*) FROM jobs_job WHERE {is_job_of_key_in("running")}) AS running,
            (
                SELECT count(*) FROM jobs_start
                WHERE limit_key = key.name AND expires_at > statement_timestamp()
            ) AS recent_starts
        FROM unnest(%(keys)s::text[], %(slots)s::int[]) AS key (name, slots)
    )
"""

# A job has only the numbers of the limits that it is under. `least` ignores the other, a NULL.
ROOM = "least(max_running - running, rate_count - recent_starts)"


def _claim_sql(locking: str) -> str:
    return f"""
        WITH {KEY_USAGE},
        -- Each key's first jobs that this worker can take. They need not be the jobs that won the
        -- slots at the front of the queue, since an older job of the key may be `waiting`.
        next_job AS MATERIALIZED (
            SELECT first.*, name, running, recent_starts,
                row_number() OVER (PARTITION BY name ORDER BY {START_ORDER}) AS place
            FROM key, LATERAL (
                SELECT id, priority, run_at, suspect, max_running, rate_count FROM jobs_job
                WHERE {IS_READY_JOB_OF_KEY} AND (queue = ANY(%(queues)s::text[])) IS NOT FALSE
                    AND (%(suspect_slots)s > 0 OR NOT suspect)
                ORDER BY {START_ORDER} LIMIT slots {locking}
            ) AS first
            WHERE {WORKER_IS_LIVE}
        ),
        -- Those for which there is room. We try to lock each one: `our_id` is the job's id if that
        -- worked, and NULL if the job is busy.
        allowed AS MATERIALIZED (
            SELECT name, suspect, next_job.id, (
                SELECT id FROM jobs_job
                WHERE id = next_job.id AND claim IS NULL AND finished_at IS NULL
                FOR NO KEY UPDATE SKIP LOCKED
            ) AS our_id
            FROM next_job WHERE place <= {ROOM}
        ),
        -- They are claimed, but no more suspects among them than the worker can isolate.
        claimed AS (
            {MARK_RUNNING}
            FROM allowed WHERE job.id = ANY(ARRAY[allowed.our_id]) AND (
                NOT allowed.suspect OR allowed.our_id = ANY(ARRAY(
                    SELECT our_id FROM allowed WHERE suspect AND our_id IS NOT NULL
                    LIMIT %(suspect_slots)s
                ))
            )
            RETURNING job.limit_key, job.rate_seconds, {JOB_ROW} AS job_row
        ),
        -- A start under a rate is recorded, with the time at which it stops counting.
        counted AS (
            INSERT INTO jobs_start (limit_key, expires_at)
            SELECT limit_key,
                statement_timestamp() + rate_seconds * interval '1 second' + {START_MARGIN}
            FROM claimed WHERE rate_seconds IS NOT NULL
        )
        SELECT
            (SELECT json_agg(job_row) FROM claimed),
            (SELECT json_object_agg(id, name) FROM allowed WHERE our_id IS NULL)
    """


# In the first, a busy job keeps its place. In the second, it loses it to the next.
CLAIM_IN_ORDER = _claim_sql("")
CLAIM_PAST_BUSY_JOBS = _claim_sql("FOR NO KEY UPDATE SKIP LOCKED")

REBALANCE = f"""
    WITH {KEY_USAGE},
    -- Each key's room, by the numbers of its next job.
    capacity AS MATERIALIZED (
        SELECT name, {ROOM} AS room
        FROM key, LATERAL (
            SELECT max_running, rate_count FROM jobs_job WHERE {IS_READY_JOB_OF_KEY}
            ORDER BY {START_ORDER} LIMIT 1
        ) AS first
    ),
    -- A batch of the available jobs of keys without room.
    to_waiting AS MATERIALIZED (
        SELECT id, rate_count FROM capacity AS key, LATERAL (
            SELECT id, rate_count FROM jobs_job
            WHERE {is_job_of_key_in("available")} AND {IS_NOT_BAD}
            LIMIT {BATCH} FOR NO KEY UPDATE SKIP LOCKED
        ) AS over_limit
        WHERE room <= 0 LIMIT {BATCH}
    ),
    -- If a key has room for 3, its next 3 jobs should be available. These are the ones that are
    -- not.
    to_available AS MATERIALIZED (
        SELECT id FROM capacity AS key, LATERAL (
            SELECT id, state FROM jobs_job WHERE {IS_READY_JOB_OF_KEY}
            ORDER BY {START_ORDER}
            LIMIT least(greatest(room, 0), {MOST_RETURNED_AT_ONCE})
            FOR NO KEY UPDATE SKIP LOCKED
        ) AS first
        WHERE state = 'waiting'
    ),
    -- Both groups change to the other state.
    moved AS (
        UPDATE jobs_job SET state = CASE state WHEN 'waiting' THEN 'available' ELSE 'waiting' END
        WHERE id = ANY(ARRAY(SELECT id FROM to_waiting UNION ALL SELECT id FROM to_available))
    )
    SELECT
        (SELECT count(*) FROM to_waiting),
        EXISTS (SELECT FROM to_waiting WHERE rate_count IS NOT NULL),
        (SELECT count(*) FROM to_available),
        ARRAY(SELECT name FROM capacity WHERE room <= 0)
"""


class LimitResult(NamedTuple):
    """What came of claiming for some limit keys and rebalancing them."""

    claimed: list[JobRow]
    busy_keys: set[str]  # Another worker had their lock, so nothing was done for them.
    busy_jobs: set[str]  # The ids of jobs that had their turn and room, but were busy.
    full_keys: set[str]  # They have no room, and may have more jobs to move to `waiting`.
    moved: int  # How many jobs were moved to or from `waiting`.


def claim_and_rebalance(
    db: Connection,
    slots_by_key: Mapping[str, int],
    request: ClaimRequest | None,
    *,
    long_busy_jobs: Collection[str] = (),
    bad_jobs: Collection[str] = (),
) -> LimitResult:
    """Claim up to so many jobs of each key, as far as it has room, and then rebalance the keys.

    A busy job keeps its place, and no later job of its key takes its room. That is
    because another worker's claim locks rows for a moment just to look at them, which must not
    change the order. A lock that lasts is a caller's, so `long_busy_jobs` are passed over.
    """
    with db.atomic():
        our_keys = db.query(LOCK_KEYS, {"keys": list(slots_by_key)})
        slots = {key: slots_by_key[key] for (key,) in our_keys}
        busy_keys = slots_by_key.keys() - slots.keys()
        if not slots:
            return LimitResult([], busy_keys, set(), set(), 0)

        claimed, busy_jobs = _claim(db, CLAIM_IN_ORDER, slots, request, bad_jobs)
        unused_slots = Counter(key for id, key in busy_jobs.items() if id in long_busy_jobs)
        if request and unused_slots:
            suspects = sum(job.suspect for job in claimed)
            request = request._replace(suspect_slots=request.suspect_slots - suspects)
            claimed += _claim(db, CLAIM_PAST_BUSY_JOBS, unused_slots, request, bad_jobs)[0]

        rows = db.query(REBALANCE, _params(slots, bad_jobs))
        [(to_waiting, waits_for_rate, to_available, full)] = rows
        # No job's finish will free a job that waits for a rate, so the leader must set a timer.
        if to_available or waits_for_rate:
            notify.something_changed(db)
    full_keys = set(full if to_waiting == BATCH else ())
    return LimitResult(claimed, busy_keys, set(busy_jobs), full_keys, to_waiting + to_available)


def rebalance(db: Connection, keys: Collection[str], bad_jobs: Collection[str] = ()) -> LimitResult:
    """Move the keys' jobs between `available` and `waiting`, without claiming any."""
    if not keys:
        return LimitResult([], set(), set(), set(), 0)
    return claim_and_rebalance(db, dict.fromkeys(keys, 0), None, bad_jobs=bad_jobs)


def _claim(
    db: Connection,
    statement: str,
    slots: Mapping[str, int],
    request: ClaimRequest | None,
    bad_jobs: Collection[str],
) -> tuple[list[JobRow], dict[str, str]]:
    """Return the jobs that were claimed, and by id the keys of those that were busy."""
    if not (request and any(slots.values())):
        return [], {}
    [(claimed, busy_jobs)] = db.query(statement, _params(slots, bad_jobs) | request.params())
    return [JobRow._make(row) for row in claimed or ()], busy_jobs or {}


def _params(slots: Mapping[str, int], bad_jobs: Collection[str]) -> dict[str, object]:
    return {"keys": list(slots), "slots": list(slots.values()), "bad_jobs": list(bad_jobs)}


def keys_with_waiting_jobs(db: Connection, after: str) -> list[str]:
    """Return the next batch of such keys. Each costs one lookup, however many jobs it has."""
    next_key = """
        SELECT limit_key FROM jobs_job
        WHERE state = (SELECT 'waiting') AND NOT blocked AND finished_at IS NULL AND limit_key > {}
        ORDER BY limit_key LIMIT 1
    """
    rows = db.query(
        f"""
        WITH RECURSIVE found (name) AS (
            SELECT ({next_key.format("%(after)s")})
            UNION ALL
            SELECT ({next_key.format("found.name")}) FROM found WHERE name IS NOT NULL
        )
        SELECT name FROM found WHERE name IS NOT NULL LIMIT {KEYS_AT_ONCE}
        """,
        {"after": after},
    )
    return [name for (name,) in rows]


def delete_expired_starts(db: Connection) -> list[str]:
    """Delete a batch of starts that no longer count toward a rate, and return the key of each."""
    rows = db.query(
        f"""
        DELETE FROM jobs_start WHERE id = ANY(ARRAY(
            SELECT id FROM jobs_start WHERE expires_at <= statement_timestamp()
            ORDER BY expires_at LIMIT {KEYS_AT_ONCE} FOR UPDATE SKIP LOCKED
        ))
        RETURNING limit_key
        """
    )
    return [name for (name,) in rows]
