"""Stalled workflows: those in which a job waits for an upstream job that has failed."""

from dataclasses import dataclass
from uuid import UUID

from jobs.models import Job
from jobs.reports.held_up import STILL_WAITS, HeldUp, count_held_up
from jobs.reports.sql import along_indexes, fetch_all, local_settings

# Up to this many dependent jobs are looked up one by one, even if few jobs are blocked.
LOOKED_UP_UP_TO = 10_000
# A look-up costs about as much as reading this many entries of the index of blocked jobs.
LOOKUP_COST = 5

# A failed job with about this many dependent jobs is recognised in a sample of so many pages.
WIDE_FROM, SAMPLE_PAGES = 2000, 100

# The count over all workflows starts from at most this many failed jobs.
FAILED_JOBS_COUNTED = 1000

# Of the jobs that one job waits for, so many are followed, and so many in all.
FOLLOWED_FROM_EACH, FOLLOWED_IN_ALL = 500, 3000

_BLOCKED_JOBS = "SELECT id FROM jobs_job WHERE state = 'waiting' AND blocked"

_WIDE_WORKFLOWS = f"""
    WITH sample (percent) AS (
        SELECT 100.0 * %(pages)s / greatest(
            pg_relation_size('jobs_dependency') / current_setting('block_size')::int, %(pages)s
        )
    )
    -- The failed jobs that have many dependent jobs in the sample, of which one still waits.
    SELECT upstream_id FROM (
        SELECT upstream_id, count(*), min(id) AS first_id
        FROM jobs_dependency TABLESAMPLE SYSTEM ((TABLE sample)) REPEATABLE (0)
        WHERE NOT met AND NOT always
        GROUP BY upstream_id HAVING count(*) * 100 / (TABLE sample) >= %(wide_from)s OFFSET 0
    ) AS wide, LATERAL (SELECT job_id FROM jobs_dependency WHERE id = first_id OFFSET 0) AS first
    WHERE (SELECT state = 'failed' FROM jobs_job WHERE id = upstream_id) AND {STILL_WAITS}
    ORDER BY count DESC, upstream_id DESC
"""

# OFFSET 0 keeps the planner from merging a subquery into the join. The blocked jobs are then read
# once from their index, where the planner might otherwise look up a job for every dependency.
_STALLED_WORKFLOWS = f"""
    -- The dependencies on failed jobs. One with "always" is met however its upstream job ends.
    WITH on_failed AS MATERIALIZED (
        SELECT job_id, upstream_id FROM jobs_dependency JOIN jobs_job ON jobs_job.id = upstream_id
        WHERE state = 'failed' AND NOT met AND NOT always AND upstream_id <> ALL(%(known)s::uuid[])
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
    -- The failed jobs for which the most jobs wait directly come first.
    SELECT upstream_id, count(*) OVER () FROM still_waiting
    GROUP BY upstream_id ORDER BY count(*) DESC, upstream_id DESC LIMIT %(limit)s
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
    SELECT awaited_id, id FROM (TABLE reached LIMIT %(follow)s) AS reached
    WHERE NOT always AND (SELECT state = 'failed' FROM jobs_job WHERE id = reached.id) LIMIT 1
"""


@dataclass(frozen=True)
class StalledWorkflow:
    """A failed job that other jobs still wait for."""

    upstream_id: UUID
    upstream_task: str
    held_up: HeldUp
    # These two are about all such failed jobs, including those that were not listed.
    total: int
    held_up_in_all: HeldUp


@dataclass(frozen=True)
class StalledJob:
    """An awaited job that cannot finish until a failed job is retried."""

    id: UUID
    failed_id: UUID


def read_stalled_workflows(limit: int) -> list[StalledWorkflow]:
    """Those that hold up the most jobs come first."""
    failed_ids, total = _find_failed_jobs()
    if not (listed := failed_ids[:limit]):
        return []
    sets = [[job_id] for job_id in listed]
    # The last count is that for all of the failed jobs, also if there is only one.
    counted = count_held_up([*sets, failed_ids] if total > 1 else sets)
    counts = dict(zip(listed, counted, strict=False))
    # A count that has stopped early must still be no less than any of its parts.
    at_least = max(count.value for count in counted)
    in_all = HeldUp(at_least, counted[-1].exact and total == len(failed_ids))
    tasks = dict(Job.objects.filter(id__in=listed).values_list("id", "task"))
    listed.sort(key=lambda job_id: -counts[job_id].value)
    return [
        StalledWorkflow(job_id, tasks[job_id], counts[job_id], total, in_all)
        for job_id in listed
        if job_id in tasks  # The cleaner may have deleted it just now.
    ]


def _find_failed_jobs() -> tuple[list[UUID], int]:
    """The first of the failed jobs that others wait for, and how many there are."""
    # The wide ones are found first, so that the second query need not follow their dependencies.
    rows = fetch_all(_WIDE_WORKFLOWS, {"pages": SAMPLE_PAGES, "wide_from": WIDE_FROM})
    wide = [job_id for (job_id,) in rows]
    parameters = {"limit": FAILED_JOBS_COUNTED, "looked_up": LOOKED_UP_UP_TO, "known": wide}
    # Just after many jobs have failed, the table's statistics still say that few have. The planner
    # would then choose a nested loop, which compares every failed job with every waiting one.
    with local_settings(enable_nestloop="off"):
        rows = fetch_all(_STALLED_WORKFLOWS, parameters)
    return wide + [job_id for job_id, _total in rows], len(wide) + (rows[0][1] if rows else 0)


def find_stalled_job(waiting_id: UUID, follow: int = FOLLOWED_IN_ALL) -> StalledJob | None:
    """One of those that this job waits for. Among very many, it is found once the rest are done."""
    with along_indexes():
        rows = fetch_all(_STALLED_JOB, {"job": waiting_id, "follow": follow})
    return StalledJob(*rows[0]) if rows else None
