"""Failed and retrying jobs, grouped by their cause. `jobs.models.causes` says what that is."""

from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from jobs.models import Job
from jobs.models.causes import CAUSE, HAS_INDEXED_CAUSE, HAS_LONG_ERROR
from jobs.reports.job_secrets import read_mask
from jobs.reports.sql import fetch_all, local_settings

FAILING_STATES = ("retryable", "failed")

_COLUMNS = "id, state, task, error_type, error_place"

JOBS_WITH_CAUSE = f"""
    -- The order is that of the index. Without it, the planner might choose a bitmap scan, which
    -- works out the causes again if it runs short of memory. OFFSET 0 keeps other conditions out.
    (
        SELECT {_COLUMNS} FROM jobs_job WHERE {HAS_INDEXED_CAUSE} AND {CAUSE} = %(cause)s
        ORDER BY state DESC, id DESC OFFSET 0
    )
    UNION ALL
    (SELECT {_COLUMNS} FROM jobs_job WHERE {HAS_LONG_ERROR} AND {CAUSE} = %(cause)s OFFSET 0)
"""

_IS_OF_TASK = "(%(task)s::text IS NULL OR task = %(task)s)"
_TIMES = "started_at, coalesce(finished_at, attempted_at) AS failed_at"

_LARGEST_GROUPS = f"""
    -- The causes of these few jobs are in no index, so they are worked out once.
    WITH long_errors AS MATERIALIZED (
        SELECT {CAUSE} AS cause, state, {_TIMES}, id FROM jobs_job
        WHERE {HAS_LONG_ERROR} AND {_IS_OF_TASK}
    ),
    -- Count the jobs for each cause and state, in the order of the index.
    groups AS MATERIALIZED (
        SELECT cause, state, count(*) AS job_count,
            min(started_at) AS first_seen, max(failed_at) AS last_seen
        FROM (
            (
                SELECT {CAUSE} AS cause, state, {_TIMES} FROM jobs_job
                WHERE {HAS_INDEXED_CAUSE} AND {_IS_OF_TASK} ORDER BY 1, 2
            )
            UNION ALL
            (SELECT cause, state, started_at, failed_at FROM long_errors ORDER BY 1, 2)
        ) AS failing
        GROUP BY cause, state
    )
    SELECT states.state, task, error_type, error_place, cause, job_count, first_seen, last_seen,
        groups_in_state, jobs_in_state, id
    FROM (VALUES ('failed'), ('retryable')) AS states (state),
    -- Each state's totals, and its largest groups.
    LATERAL (
        SELECT count(*) AS groups_in_state, sum(job_count)::bigint AS jobs_in_state
        FROM groups WHERE state = states.state
    ) AS totals,
    LATERAL (
        SELECT * FROM groups WHERE state = states.state
        ORDER BY job_count DESC, last_seen DESC NULLS LAST LIMIT %(limit)s
    ) AS largest,
    -- The newest job of each group is its sample.
    LATERAL (
        SELECT id, task, error_type, error_place FROM jobs_job WHERE id = (
            (
                -- With "=" in place of BETWEEN, the planner would see an order by id alone, and
                -- might walk the whole primary key.
                SELECT id FROM jobs_job
                WHERE {HAS_INDEXED_CAUSE} AND {CAUSE} = largest.cause
                    AND state BETWEEN largest.state AND largest.state
                ORDER BY state DESC, id DESC LIMIT 1
            )
            UNION ALL
            SELECT id FROM long_errors WHERE (cause, state) = (largest.cause, largest.state)
            ORDER BY id DESC LIMIT 1
        ) OFFSET 0
    ) AS sample
    ORDER BY states.state, job_count DESC, last_seen DESC NULLS LAST, id DESC
"""

_CAUSE_OF = f"""
    SELECT {CAUSE} FROM (VALUES (%s::text, %s::text, %s::text, %s::text))
        AS job (task, error_type, error_place, error_message)
"""


@dataclass(frozen=True)
class FailureGroup:
    """The jobs of one state whose latest errors have the same cause."""

    state: str
    task: str
    error_type: str | None
    error_place: str | None
    cause: int  # Never show it, since it would confirm a guess at a masked message.
    count: int
    first_seen: datetime | None
    last_seen: datetime | None
    # These two totals include the groups that were too small to be listed.
    groups_in_state: int
    jobs_in_state: int
    sample_id: UUID


def read_failure_groups(limit: int, task: str | None = None) -> list[FailureGroup]:
    """The `limit` largest groups of failed jobs, then the `limit` largest of retrying jobs."""
    # Only a scan of the index alone gets the causes without working them out. It also gives them in
    # order, so that any number of groups can be counted without a hash table.
    with local_settings(
        jit="off", enable_seqscan="off", enable_bitmapscan="off", enable_hashagg="off"
    ):
        rows = fetch_all(_LARGEST_GROUPS, {"limit": limit, "task": task})
    return [FailureGroup(*row) for row in rows]


def read_cause(job: Job) -> int:
    """The cause of the job's latest error, whatever its state is now."""
    [(cause,)] = fetch_all(
        _CAUSE_OF, [job.task, job.error_type, job.error_place, job.error_message]
    )
    return int(cause)


def read_sample_message(group: FailureGroup) -> str:
    """The masked message of the group's sample. It is empty unless all its secrets are known."""
    job = Job.objects.filter(id=group.sample_id).defer("result").first()
    return read_mask(job).message(job.error_message) if job else ""
