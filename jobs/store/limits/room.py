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


def room_sql(starts: str = count_starts()) -> str:
    """Return the SQL for the room of `key` under `numbers`. Only what is limited gets counted."""
    return f"""
        CASE WHEN {HELD_UNTIL} IS NOT NULL THEN 0 ELSE least(
            {LARGEST_COUNT},
            CASE WHEN numbers.max_running > 0 THEN numbers.max_running - {COUNT_RUNNING} END,
            CASE WHEN numbers.rate_count > 0 THEN numbers.rate_count - {starts} END
        ) END
    """


def _has_job_in(state: str) -> str:
    return f"""(
        SELECT true FROM jobs_job WHERE {is_job_of_key_in(state)} ORDER BY state, limit_key LIMIT 1
    ) IS NOT NULL"""


_NUMBERS = "max_running, rate_count, rate_seconds, created_at"

# If the key's first and last job in the index are in one lane, then so are all the others.
_LAST_JOB = f"""
    SELECT queue, {_NUMBERS}, (queue, priority, {LANE_IN_KEY}) = (
        SELECT queue, priority, {LANE_IN_KEY} FROM jobs_job WHERE {IS_OF_KEY}
        ORDER BY queue, priority DESC, {LANE_IN_KEY} LIMIT 1
    ) AS is_in_only_lane
    FROM jobs_job WHERE {IS_OF_KEY}
    ORDER BY queue DESC, priority, {LANE_IN_KEY} DESC, run_at DESC, id DESC LIMIT 1
"""

_LAST_OF_EACH_PRIORITY = f"""
    WITH RECURSIVE hop (priority, {_NUMBERS}) AS (
        SELECT (-32768)::smallint, 0, 0, 0, NULL::timestamptz
        UNION ALL
        SELECT next.* FROM hop, LATERAL (
            SELECT priority, {_NUMBERS} FROM jobs_job
            WHERE limit_key = key.name AND NOT blocked AND state IN ('available', 'waiting')
                AND priority > hop.priority
            ORDER BY priority, run_at DESC, id DESC LIMIT 1
        ) AS next
    )
    SELECT {_NUMBERS} FROM hop
"""

READ_KEYS = f"""
    WITH found AS MATERIALIZED (
        SELECT
            key.name, numbers.*, stored.last_lanes, span.longer_by,
            CASE WHEN last.is_in_only_lane THEN last.queue END AS only_queue,
            {room_sql(count_starts("span.longer_by"))} AS room
        FROM unnest(%(keys)s::text[]) AS key (name)
        LEFT JOIN LATERAL (
            SELECT * FROM jobs_limitkey WHERE limit_key = key.name OFFSET 0
        ) AS stored ON true
        LEFT JOIN LATERAL ({_LAST_JOB}) AS last ON true,
        -- The stored numbers compete with those of the key's last job of each priority.
        LATERAL (
            SELECT *, numbers_from IS DISTINCT FROM stored.numbers_from AS are_new FROM (
                SELECT 1, stored.max_running, stored.rate_count, stored.rate_seconds,
                    stored.numbers_from
                UNION ALL
                SELECT 2, last.max_running, last.rate_count, last.rate_seconds, last.created_at
                UNION ALL
                SELECT 3, * FROM ({_LAST_OF_EACH_PRIORITY}) AS each WHERE NOT last.is_in_only_lane
            ) AS seen (source, max_running, rate_count, rate_seconds, numbers_from)
            WHERE numbers_from IS NOT NULL ORDER BY numbers_from DESC, source LIMIT 1
        ) AS numbers,
        LATERAL (
            SELECT coalesce(numbers.rate_seconds - stored.rate_seconds, 0) * interval '1 second'
                AS longer_by
        ) AS span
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
        name, room, rate_seconds, last_lanes, only_queue,
        {_has_job_in("available")}, {_has_job_in("waiting")}, date_part('epoch', longer_by)
    ))
    FROM found AS key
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
    only_queue: str | None  # It is set if all of the key's jobs are in one lane.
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
