"""Room that a worker must leave for the jobs of queues that it does not serve.

The worker that finishes a key's job is the first to see the new room. If it always took that for
its own queues, a more urgent job in another queue would never start. So such a job keeps its place,
provided that it can start: some worker that serves its queue has a free slot.
"""

from jobs.store.connection import Connection
from jobs.store.limits.next_jobs import next_jobs_in_each_queue
from jobs.store.limits.writes import GIVEN_KEYS, IS_UNPAUSED_QUEUE
from jobs.store.workers import IS_LIVE

_NEXT_JOBS = next_jobs_in_each_queue(locking="", is_open_queue=IS_UNPAUSED_QUEUE)

JOBS_AHEAD = f"""
    SELECT ahead.id::text, key.name FROM {GIVEN_KEYS}, LATERAL (
        -- The key's next jobs in each queue, and whether they come before any in our own.
        SELECT id, queue, place, (bool_or(queue = ANY(%(queues)s::text[]) AND place = 1) OVER (
            ORDER BY priority DESC, run_at, id
        )) IS NOT TRUE AS is_ahead
        FROM ({_NEXT_JOBS}) AS next_job
    ) AS ahead
    WHERE is_ahead AND queue <> ALL(%(queues)s::text[]) AND place <= (
        SELECT sum(concurrency - (
            SELECT count(*) FROM jobs_job WHERE state = 'running' AND worker = jobs_worker.id
        ))
        FROM jobs_worker
        WHERE id > '' AND {IS_LIVE} AND NOT stopping AND (queues = '[]' OR queues ? ahead.queue)
    )
"""


def jobs_ahead(db: Connection, params: dict[str, object], queues: list[str]) -> dict[str, str]:
    """Return the key of each such job, by its id. A suspect may be unable to start, so is none."""
    return dict(db.query(JOBS_AHEAD, params | {"queues": queues, "suspect_slots": 0}))
