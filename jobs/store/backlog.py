"""Recording each queue's backlog: its available jobs, and those that wait only for a limit.

No index tells which `waiting` jobs of a queue wait for a limit, so their rows must be read. To keep
that cheap, this counts as the overview's table does (see `jobs.reports.due_jobs`): exactly while
they are few, and otherwise from the same sample. The chart and the table therefore agree.
"""

from jobs.store.connection import Connection
from jobs.store.task_pauses import IS_NOT_PAUSED, PAUSED_PATHS

EXACT_UP_TO = 10_000
SAMPLE_PAGES = 600

_WAITS_FOR_LIMIT = f"NOT blocked AND NOT paused AND {IS_NOT_PAUSED}"
_PERCENT = """least(100, 100.0 * %(pages)s::int / greatest(
    1, pg_relation_size('jobs_job') / current_setting('block_size')::int
))"""

# It is one statement, so that a job which begins to wait meanwhile is not counted twice.
RECORD = f"""
    -- The waiting jobs that have a limit, from the index jobs_job_key_state, up to the cap.
    WITH RECURSIVE limited AS MATERIALIZED (
        SELECT queue, task, blocked, paused FROM jobs_job
        WHERE state = (SELECT 'waiting') AND NOT blocked AND finished_at IS NULL
            AND limit_key IS NOT NULL
        ORDER BY limit_key LIMIT %(cap)s::int + 1
    ),
    -- The next two are read only if there are more. This one hops along the index jobs_job_aside.
    with_waiting_jobs (name) AS (
        SELECT '' WHERE (SELECT count(*) FROM limited) > %(cap)s::int
        UNION ALL
        SELECT next.queue FROM with_waiting_jobs, LATERAL (
            SELECT queue FROM jobs_job WHERE state = 'waiting' AND queue > name
            ORDER BY queue LIMIT 1
        ) AS next
    ),
    estimated AS MATERIALIZED (
        SELECT queue, round(count(*) * 100 / {_PERCENT}) AS jobs
        FROM jobs_job TABLESAMPLE SYSTEM ({_PERCENT}) REPEATABLE (0)
        WHERE state = 'waiting' AND {_WAITS_FOR_LIMIT} GROUP BY queue
    ),
    part (queue, jobs) AS (
        -- While no task is paused, the available jobs can be counted from their index alone.
        SELECT queue, count(*) FROM jobs_job
        WHERE cardinality({PAUSED_PATHS}) = 0 AND state = 'available' GROUP BY queue
        UNION ALL
        SELECT queue, count(*) FROM jobs_job
        WHERE cardinality({PAUSED_PATHS}) > 0 AND state = 'available' AND {IS_NOT_PAUSED}
        GROUP BY queue
        UNION ALL
        SELECT queue, count(*) FROM limited
        WHERE (SELECT count(*) FROM limited) <= %(cap)s::int AND {_WAITS_FOR_LIMIT} GROUP BY queue
        UNION ALL
        -- A queue with few waiting jobs is still counted exactly, whatever the others hold.
        SELECT name, CASE
            WHEN read <= %(cap)s::int THEN found
            ELSE greatest(found, (SELECT jobs FROM estimated WHERE queue = name))
        END
        FROM with_waiting_jobs, LATERAL (
            SELECT count(*) AS read, count(*) FILTER (WHERE {_WAITS_FOR_LIMIT}) AS found FROM (
                -- BETWEEN means "=", but leaves an order that only that index has.
                SELECT task, blocked, paused FROM jobs_job
                WHERE state = 'waiting' AND queue BETWEEN name AND name
                ORDER BY queue, id LIMIT %(cap)s::int + 1
            ) AS first
        ) AS counted
    )
    -- The collation "C" is the order of Python's `sorted`, in which workers lock the same rows.
    INSERT INTO jobs_minute (minute, queue, backlog)
    SELECT date_trunc('minute', statement_timestamp()), queue, sum(jobs) FROM part WHERE jobs > 0
    GROUP BY queue ORDER BY queue COLLATE "C"
    ON CONFLICT (minute, queue) DO UPDATE SET backlog = excluded.backlog
    RETURNING id
"""


def record_backlogs(db: Connection) -> int:
    """Write each backlog to its queue's row for this minute, and return the number of queues."""
    return len(db.query(RECORD, {"cap": EXACT_UP_TO, "pages": SAMPLE_PAGES}))
