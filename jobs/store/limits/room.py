"""A limit key's numbers, and how much room they leave.

Each job carries the numbers that its limit had at the enqueue. A key has only one set at a time,
which its row in `jobs_limitkey` holds: that of the newest job that a worker has seen. The room is
worked out once in each transaction, so that no two statements can disagree about it.
"""

from collections.abc import Collection
from typing import NamedTuple

from jobs.conf.values import LARGEST_COUNT
from jobs.store.connection import Connection
from jobs.store.limits.holds import HELD_UNTIL
from jobs.store.limits.next_jobs import IS_OF_KEY, LANE_IN_KEY

# How long after a key's row is made, or found to be in use, the cleaner looks at it.
REVIEW_AFTER = "interval '1 hour'"


def is_job_of_key_in(state: str) -> str:
    """Return the condition for the jobs of `key` in one state, on the index jobs_job_key_state."""
    return f"""
        limit_key = key.name AND NOT blocked AND finished_at IS NULL AND state = (SELECT '{state}')
    """


def count_starts(longer_by: str = "interval '0'") -> str:
    """Return the SQL for how many starts count toward the rate of `key`."""
    return f"""(
        SELECT count(*) FROM jobs_start
        WHERE limit_key = key.name AND expires_at > statement_timestamp() - {longer_by}
    )"""


COUNT_RUNNING = f"(SELECT count(*) FROM jobs_job WHERE {is_job_of_key_in('running')})"


def room_sql(starts: str = count_starts(), running: str = COUNT_RUNNING) -> str:
    """Return the SQL for the room of `key` under `numbers`. Only what is limited gets counted."""
    return f"""
        CASE WHEN {HELD_UNTIL} IS NOT NULL THEN 0 ELSE least(
            {LARGEST_COUNT},
            CASE WHEN numbers.max_running > 0 THEN numbers.max_running - {running} END,
            CASE WHEN numbers.rate_count > 0 THEN numbers.rate_count - {starts} END
        ) END
    """


def _has_job_in(state: str) -> str:
    return f"""(
        SELECT true FROM jobs_job WHERE {is_job_of_key_in(state)} ORDER BY state, limit_key LIMIT 1
    ) IS NOT NULL"""


def _end_of_key(order: str) -> str:
    return f"""
        SELECT queue, priority, {LANE_IN_KEY} AS lane FROM jobs_job WHERE {IS_OF_KEY}
        ORDER BY {order} LIMIT 1
    """


# Each given `key` with its `stored` row, its `numbers`, and by how much the rate's `span` grows.
KEYS_WITH_NUMBERS = """
    unnest(%(keys)s::text[]) AS key (name)
    LEFT JOIN LATERAL (
        SELECT * FROM jobs_limitkey WHERE limit_key = key.name OFFSET 0
    ) AS stored ON true,
    -- The numbers of the key's newest job, unless those of a still newer one are stored.
    LATERAL (
        (
            SELECT max_running, rate_count, rate_seconds, created_at AS numbers_from
            FROM jobs_job
            WHERE limit_key = key.name AND claim IS NULL AND finished_at IS NULL
                AND created_at >= coalesce(stored.numbers_from, '-infinity')
            ORDER BY created_at DESC LIMIT 1
        )
        UNION ALL
        SELECT stored.max_running, stored.rate_count, stored.rate_seconds, stored.numbers_from
        WHERE stored.limit_key IS NOT NULL
        LIMIT 1
    ) AS numbers,
    LATERAL (
        SELECT coalesce(numbers.rate_seconds - stored.rate_seconds, 0) * interval '1 second'
            AS longer_by
    ) AS span
"""

READ_KEYS = f"""
    WITH found AS MATERIALIZED (
        SELECT
            key.name, numbers.*, stored.last_lanes, span.longer_by,
            {room_sql(count_starts("span.longer_by"))} AS room,
            (numbers.max_running, numbers.rate_count, numbers.rate_seconds, numbers.numbers_from)
                IS DISTINCT FROM
                (stored.max_running, stored.rate_count, stored.rate_seconds, stored.numbers_from)
                AS are_new
        FROM {KEYS_WITH_NUMBERS}
    ),
    recorded AS (
        INSERT INTO jobs_limitkey (
            limit_key, max_running, rate_count, rate_seconds, numbers_from, review_at
        )
        SELECT name, max_running, rate_count, rate_seconds, numbers_from,
            statement_timestamp() + {REVIEW_AFTER}
        FROM found WHERE are_new
        ON CONFLICT (limit_key) DO UPDATE SET
            max_running = excluded.max_running, rate_count = excluded.rate_count,
            rate_seconds = excluded.rate_seconds, numbers_from = excluded.numbers_from
    )
    SELECT json_agg(json_build_array(
        name, room, rate_seconds, last_lanes,
        -- What the key's first and last job in the index have in common, all of its jobs have.
        CASE WHEN first.queue = last.queue THEN first.queue END,
        ((first.queue, first.priority, first.lane) = (last.queue, last.priority, last.lane))
            IS TRUE,
        {_has_job_in("available")}, {_has_job_in("waiting")}, date_part('epoch', longer_by)
    ))
    FROM found AS key
    LEFT JOIN LATERAL ({_end_of_key(f"queue, priority DESC, {LANE_IN_KEY}")}) AS first ON true
    LEFT JOIN LATERAL ({_end_of_key(f"queue DESC, priority, {LANE_IN_KEY} DESC")}) AS last ON true
"""

# When a rate's span changes, the earlier starts count for as long as the new span says.
CHANGE_SPAN = """
    UPDATE jobs_start SET expires_at = expires_at + %(seconds)s * interval '1 second'
    WHERE id = ANY(ARRAY(
        SELECT id FROM jobs_start WHERE limit_key = %(key)s FOR UPDATE SKIP LOCKED
    ))
"""


class KeyState(NamedTuple):
    """A key as it was found under its lock."""

    name: str
    room: int
    rate_seconds: int | None
    last_lanes: dict[str, str] | None
    only_queue: str | None  # It is set if all of the key's jobs are in one queue.
    is_in_one_lane: bool
    has_available_jobs: bool
    has_waiting_jobs: bool
    span_longer_by: float  # It is 0 unless the key has just got a rate with another span.


def read_keys(db: Connection, locked_keys: Collection[str]) -> list[KeyState]:
    """Bring the keys' numbers up to date. A key that has neither a row nor a job is left out."""
    [(found,)] = db.query(READ_KEYS, {"keys": list(locked_keys)})
    keys = [KeyState._make(key) for key in found or ()]
    for key in keys:
        if key.span_longer_by:
            db.query(CHANGE_SPAN, {"key": key.name, "seconds": float(key.span_longer_by)})
    return keys
