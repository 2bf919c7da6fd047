"""Stalled workflows: those in which a job waits for an upstream job that has failed."""

from dataclasses import dataclass
from uuid import UUID

from jobs.reports.sql import along_indexes, fetch_all, local_settings

# Up to this many dependent jobs are looked up one by one, even if few jobs are blocked.
LOOKED_UP_UP_TO = 10_000
# A look-up costs about as much as reading this many entries of the index of blocked jobs.
LOOKUP_COST = 5

# Of the jobs that one job waits for, so many are followed, and so many in all.
FOLLOWED_FROM_EACH, FOLLOWED_IN_ALL = 500, 3000

_BLOCKED_JOBS = "SELECT id FROM jobs_job WHERE state = 'waiting' AND blocked"

# OFFSET 0 keeps the planner from merging a subquery into the join. Each set of ids is then read
# once from its index, where the planner might otherwise look up a job for every dependency.
_STALLED_WORKFLOWS = f"""
    -- The dependencies on failed jobs. One with "always" is met however its upstream job ends.
    WITH on_failed AS MATERIALIZED (
        SELECT job_id, upstream_id FROM jobs_dependency
        JOIN (
            SELECT id FROM jobs_job WHERE state = 'failed' OFFSET 0
        ) failed ON failed.id = upstream_id
        WHERE NOT met AND NOT always
    ),
    -- A million blocked jobs may wait for events, so all are read only if that is the shorter way.
    plan (looks_up) AS MATERIALIZED (
        SELECT count <= %(looked_up)s OR EXISTS ({_BLOCKED_JOBS} OFFSET count * {LOOKUP_COST})
        FROM (SELECT count(*) FROM on_failed) AS dependencies
    ),
    -- Those whose dependent job is still waiting, found in the one way or the other.
    still_waiting AS (
        SELECT upstream_id FROM on_failed
        WHERE (TABLE plan) AND ({_BLOCKED_JOBS} AND id = job_id) IS NOT NULL
        UNION ALL
        SELECT upstream_id FROM on_failed JOIN ({_BLOCKED_JOBS} OFFSET 0) job ON job.id = job_id
        WHERE NOT (TABLE plan)
    )
    -- The failed jobs that hold up the most come first.
    SELECT upstream_id, (SELECT task FROM jobs_job WHERE id = upstream_id), dependents, total
    FROM (
        SELECT upstream_id, count(*) AS dependents, count(*) OVER () AS total FROM still_waiting
        GROUP BY upstream_id ORDER BY dependents DESC, upstream_id DESC LIMIT %(limit)s
    ) stalled
"""

_UNMET = f"""
    SELECT upstream_id, always FROM jobs_dependency WHERE job_id = {{}} AND NOT met
    ORDER BY job_id, id LIMIT {FOLLOWED_FROM_EACH}
"""

_STALLED_JOB = f"""
    -- From each job that is awaited, through the blocked jobs, to all that it waits for in turn.
    WITH RECURSIVE reached (awaited_id, id, always) AS (
        SELECT upstream_id, upstream_id, always FROM ({_UNMET.format("%(job)s")}) AS awaited
        UNION
        SELECT awaited_id, next.* FROM reached, LATERAL ({_UNMET.format("reached.id")}) AS next
        WHERE (SELECT state = 'waiting' FROM jobs_job WHERE id = reached.id)
    )
    -- The first that has failed and is needed. The limit ends the recursion too.
    SELECT awaited_id, id FROM (TABLE reached LIMIT {FOLLOWED_IN_ALL}) AS reached
    WHERE NOT always AND (SELECT state = 'failed' FROM jobs_job WHERE id = reached.id) LIMIT 1
"""


@dataclass(frozen=True)
class StalledWorkflow:
    """A failed job that other jobs still wait for."""

    upstream_id: UUID
    upstream_task: str
    dependents: int  # Only the jobs that wait for it directly.
    total: int  # How many such failed jobs there are, including those that were not listed.


@dataclass(frozen=True)
class StalledJob:
    """An awaited job that cannot finish until a failed job is retried."""

    id: UUID
    failed_id: UUID


def read_stalled_workflows(limit: int) -> list[StalledWorkflow]:
    parameters = {"limit": limit, "looked_up": LOOKED_UP_UP_TO}
    # Just after many jobs have failed, the table's statistics still say that few have. The planner
    # would then choose a nested loop, which compares every failed job with every waiting one.
    with local_settings(enable_nestloop="off"):
        return [StalledWorkflow(*row) for row in fetch_all(_STALLED_WORKFLOWS, parameters)]


def find_stalled_job(waiting_id: UUID) -> StalledJob | None:
    """One of those that this job waits for. Among very many, it is found once the rest are done."""
    with along_indexes():
        rows = fetch_all(_STALLED_JOB, {"job": waiting_id})
    return StalledJob(*rows[0]) if rows else None
