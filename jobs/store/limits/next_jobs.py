"""Which of a limit key's jobs are next, whether they are `available` or `waiting`.

A key's jobs are read queue by queue, so those in a paused queue cost one lookup however many they
are. Within a queue and a priority, their fair keys take turns at the limit's room. The key's row
remembers whose turn it was, so these turns are even over all workers.
"""

from jobs.store.claiming import MAY_START
from jobs.store.connection import IS_NOT_BAD
from jobs.store.states import FINISHED
from jobs.store.turns import jobs_in_turn, ring_name

# These two match the index jobs_job_key_turns.
WAITS_FOR_ROOM = f"""
    NOT blocked AND NOT paused AND state NOT IN {("scheduled", "running", "retryable", *FINISHED)}
"""
LANE_IN_KEY = "coalesce(fair_key, '')"


def next_jobs_in_each_queue(*, locking: str, is_open_queue: str = "true") -> str:
    """Return the SQL for up to `key.wanted` jobs from each queue, at its highest priority.

    `key` also has a `name` and its `last_lanes`.
    """
    of_key, can_start = (
        f"limit_key = key.name AND {WAITS_FOR_ROOM}",
        f"{MAY_START} AND {IS_NOT_BAD}",
    )
    ring = ring_name("front.priority", "front.queue")
    in_turn = jobs_in_turn(
        "id, state, suspect, run_at",
        ring=f"{of_key} AND queue = front.queue AND priority = front.priority",
        lane=LANE_IN_KEY,
        after=f"key.last_lanes ->> {ring}",
        most="key.wanted",
        can_start=can_start,
        locking=locking,
    )
    return f"""
        -- Hop from queue to queue. Each hop lands on the highest priority that can start there.
        WITH RECURSIVE front (queue, priority) AS (
            SELECT '', NULL::smallint
            UNION ALL
            SELECT next.* FROM front, LATERAL (
                SELECT queue, priority FROM jobs_job
                WHERE {of_key} AND queue > front.queue AND {can_start}
                ORDER BY queue, priority DESC LIMIT 1
            ) AS next
        )
        SELECT offered.*, front.priority, {ring} AS ring
        FROM (SELECT * FROM front WHERE queue > '' AND {is_open_queue} OFFSET 0) AS front,
            LATERAL ({in_turn}) AS offered
    """
