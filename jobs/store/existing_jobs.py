"""What there is to know about the *existing job* that has a new job's unique key.

`jobs.enqueuing.prospects` decides from these facts whether it can stand for the new job.
"""

from collections.abc import Collection
from typing import NamedTuple

from jobs.store.claiming import START_ORDER
from jobs.store.connection import Connection
from jobs.store.expiry import IS_NOT_EXPIRED
from jobs.store.workers import IS_LIVE

# How long the locks that duplicates take may keep a job from starting.
LONGEST_HOLD = "interval '2 seconds'"


class ExistingJob(NamedTuple):
    """The job that has a unique key."""

    id: str
    queue: str
    is_blocked: bool
    is_due: bool
    is_overdue: bool  # It has been due for longer than LONGEST_HOLD.
    has_expired: bool


# A job is overdue only if it was so when this transaction began. A long transaction that enqueues
# one key again and again thus never finds its own job overdue, which no worker can even see yet.
EXISTING_JOB = f"""
    json_build_array(
        id, queue, blocked,
        run_at <= statement_timestamp(), run_at < transaction_timestamp() - {LONGEST_HOLD},
        NOT blocked AND NOT {IS_NOT_EXPIRED}
    )
"""

# The row `jobs_job` starts before the row `existing`, by START_ORDER.
_IS_AHEAD = """
    (-jobs_job.priority, jobs_job.run_at, jobs_job.id)
    < (-existing.priority, existing.run_at, existing.id)
"""

# A running job has its place by right if it was ahead, or started before the existing job was due.
# Any other has taken a place that would have been the existing job's.
_RUNS_BY_RIGHT = f"({_IS_AHEAD} OR jobs_job.attempted_at < existing.run_at)"

# Age alone would not do: in a backlog every job is overdue, and that is when merging matters most.
HELD_BACK = f"""
    SELECT existing.id::text FROM jobs_job AS existing
    WHERE existing.id = ANY(%(ids)s::uuid[]) AND existing.started_at IS NULL
        AND NOT existing.blocked
        AND NOT EXISTS (SELECT FROM jobs_pause WHERE queue = existing.queue)
        -- A worker that serves its queue has a slot for it.
        AND EXISTS (
            SELECT FROM jobs_worker
            WHERE {IS_LIVE} AND NOT stopping AND (queues = '[]' OR queues ? existing.queue)
                AND concurrency > (
                    SELECT count(*) FROM jobs_job
                    WHERE state = 'running' AND worker = jobs_worker.id AND {_RUNS_BY_RIGHT}
                )
        )
        -- Its limit, if it has one, has room.
        AND (existing.max_running IS NULL OR existing.max_running > (
            SELECT count(*) FROM jobs_job
            WHERE state = (SELECT 'running') AND limit_key = existing.limit_key
                AND NOT blocked AND finished_at IS NULL AND {_RUNS_BY_RIGHT}
        ))
        AND (existing.rate_count IS NULL OR existing.rate_count > (
            SELECT count(*) FROM jobs_start
            WHERE limit_key = existing.limit_key AND expires_at > statement_timestamp()
        ))
        -- And that room is not due to another job, other than those which the caller holds too.
        AND (existing.limit_key IS NULL OR (
            SELECT {_IS_AHEAD} FROM jobs_job
            WHERE limit_key = existing.limit_key AND NOT blocked
                AND state IN ('available', 'waiting')
                AND queue = existing.queue AND id <> ALL(%(ids)s::uuid[])
            ORDER BY {START_ORDER} LIMIT 1
        ) IS NOT TRUE)
"""

UNMET_DEPENDENCIES = """
    SELECT existing::text, upstream_id::text, always
    FROM unnest(%(ids)s::uuid[]) AS existing, LATERAL (
        SELECT upstream_id, always FROM jobs_dependency WHERE job_id = existing AND NOT met
        LIMIT %(most)s
    ) AS dependency
"""


def find(db: Connection, key: str) -> ExistingJob | None:
    """Read the job that has this unique key, without locking it."""
    rows = db.query(f"SELECT {EXISTING_JOB} FROM jobs_job WHERE unique_key = %(key)s", {"key": key})
    return ExistingJob._make(rows[0][0]) if rows else None


def held_back(db: Connection, overdue_ids: Collection[str]) -> set[str]:
    """Return those of these jobs that would have started by now if no one had locked them."""
    rows = db.query(HELD_BACK, {"ids": list(overdue_ids)}) if overdue_ids else []
    return {id for (id,) in rows}


def unmet_dependencies(
    db: Connection, ids: Collection[str], most: int
) -> dict[str, list[tuple[str, bool]]]:
    """For each job, return at most so many of the jobs that it waits for, each with `always`."""
    found: dict[str, list[tuple[str, bool]]] = {id: [] for id in ids}
    rows = db.query(UNMET_DEPENDENCIES, {"ids": list(ids), "most": most}) if ids else []
    for id, upstream_id, always in rows:
        found[id].append((upstream_id, always))
    return found


def paused_queues(db: Connection) -> set[str]:
    return {queue for (queue,) in db.query("SELECT queue FROM jobs_pause")}
