"""Stalled workflows: those in which a job waits for an upstream job that has failed."""

from dataclasses import dataclass
from uuid import UUID

from jobs.reports.sql import fetch_all, local_settings

# OFFSET 0 keeps the planner from merging a subquery into the join. Each set of ids is then read
# once from its index, where the planner might otherwise look up a job for every dependency.
_STALLED_WORKFLOWS = """
    SELECT upstream_id, (SELECT task FROM jobs_job WHERE id = upstream_id), dependents, total
    FROM (
        SELECT upstream_id, count(*) AS dependents, count(*) OVER () AS total
        FROM jobs_dependency
        -- The upstream job has failed.
        JOIN (
            SELECT id FROM jobs_job WHERE state = 'failed' OFFSET 0
        ) failed ON failed.id = upstream_id
        -- The dependent job is still waiting for other jobs.
        JOIN (
            SELECT id FROM jobs_job WHERE state = 'waiting' AND blocked OFFSET 0
        ) waiting ON waiting.id = job_id
        -- A dependent job with "always" runs however its upstream job ends, so it is not stalled.
        WHERE NOT met AND NOT always
        -- The failed jobs that hold up the most come first.
        GROUP BY upstream_id ORDER BY dependents DESC, upstream_id DESC LIMIT %(limit)s
    ) stalled
"""


@dataclass(frozen=True)
class StalledWorkflow:
    """A failed job that other jobs still wait for."""

    upstream_id: UUID
    upstream_task: str
    dependents: int  # Only the jobs that wait for it directly.
    total: int  # How many such failed jobs there are, including those that were not listed.


def read_stalled_workflows(limit: int) -> list[StalledWorkflow]:
    # Just after many jobs have failed, the table's statistics still say that few have. The planner
    # would then choose a nested loop, which compares every failed job with every waiting one.
    with local_settings(enable_nestloop="off"):
        return [StalledWorkflow(*row) for row in fetch_all(_STALLED_WORKFLOWS, {"limit": limit})]
