"""Failed and retrying jobs, grouped by their error."""

from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from jobs.reports.sql import fetch_all

FAILING_STATES = ("retryable", "failed")

# The index jobs_job_failing holds every column that this reads.
_LARGEST_GROUPS = """
    -- Count the jobs for each state, task, exception class and raising line.
    WITH groups AS (
        SELECT state, task, error_type, error_place, count(*) AS job_count,
            min(started_at) AS first_seen, max(coalesce(finished_at, attempted_at)) AS last_seen
        FROM jobs_job
        WHERE state IN ('retryable', 'failed') AND (%(task)s::text IS NULL OR task = %(task)s)
        GROUP BY state, task, error_type, error_place
    ),
    -- Rank the groups of each state by size, and total them before the small ones are dropped.
    ranked AS (
        SELECT *,
            count(*) OVER same_state AS groups_in_state,
            (sum(job_count) OVER same_state)::bigint AS jobs_in_state,
            row_number() OVER (
                same_state ORDER BY job_count DESC, task, error_type, error_place
            ) AS rank
        FROM groups WINDOW same_state AS (PARTITION BY state)
    )
    -- Keep the largest groups, each with one job as its sample.
    SELECT state, task, error_type, error_place, job_count, first_seen, last_seen,
        groups_in_state, jobs_in_state,
        coalesce(
            (
                -- The newest job of the group. With "=" in place of BETWEEN, the planner would
                -- see an order by id alone, and might walk the whole primary key to find it.
                SELECT id FROM jobs_job
                WHERE state IN ('retryable', 'failed')
                    AND (state, task) = (ranked.state, ranked.task)
                    AND error_type = ranked.error_type
                    AND error_place BETWEEN ranked.error_place AND ranked.error_place
                ORDER BY error_place DESC, id DESC LIMIT 1
            ),
            (
                -- That finds nothing for a group with no raising line, so take any of its jobs.
                SELECT id FROM jobs_job
                WHERE state IN ('retryable', 'failed')
                    AND (state, task) = (ranked.state, ranked.task)
                    AND error_type IS NOT DISTINCT FROM ranked.error_type AND error_place IS NULL
                LIMIT 1
            )
        ) AS sample_id
    FROM ranked WHERE rank <= %(limit)s ORDER BY state, rank
"""


@dataclass(frozen=True)
class FailureGroup:
    """The jobs of one state and task whose latest error has the same class and raising line."""

    state: str
    task: str
    error_type: str | None
    error_place: str | None
    count: int
    first_seen: datetime | None
    last_seen: datetime | None
    # These two totals include the groups that were too small to be listed.
    groups_in_state: int
    jobs_in_state: int
    sample_id: UUID


def read_failure_groups(limit: int, task: str | None = None) -> list[FailureGroup]:
    """The `limit` largest groups of failed jobs, then the `limit` largest of retrying jobs."""
    return [
        FailureGroup(*row) for row in fetch_all(_LARGEST_GROUPS, {"limit": limit, "task": task})
    ]
