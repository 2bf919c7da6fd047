"""Sorts each queue's due jobs into those of its backlog and those of paused tasks.

The state alone does not tell them apart. A `waiting` job may wait for its limit, for upstream jobs
or for its task, and a job of a paused task keeps its state until the leader has marked it. No index
has all of that, so rows are read: all of them if they are few, and otherwise a queue's first ones
and a sample.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from jobs.reports.estimates import EXACT_UP_TO, Count, sample_percent
from jobs.reports.sql import fetch_all
from jobs.store.task_pauses import IS_NOT_PAUSED

FIRST_JOBS_READ = 500  # Of a queue that has too many to read them all.

# A job is due if it could start but for a pause, its limit, or the lack of a slot. With OR in place
# of IN, the planner can combine the indexes of the two states.
IS_DUE = "(state = 'available' OR state = 'waiting') AND NOT blocked"
IS_IN_BACKLOG = f"{IS_DUE} AND NOT paused AND {IS_NOT_PAUSED}"

_GROUPS = f"""
    SELECT queue, CASE WHEN NOT {IS_NOT_PAUSED} THEN task END, count(*),
        extract(epoch FROM statement_timestamp() - min(run_at))::float8
    FROM ({{jobs}}) AS job WHERE NOT blocked AND NOT paused GROUP BY 1, 2
"""

_FIRST_OF_EACH_QUEUE = """
    SELECT first.* FROM unnest(%(queues)s::text[], %(limits)s::int[]) AS wanted (name, most),
        LATERAL (SELECT * FROM jobs_job WHERE {} LIMIT most) AS first
"""
# For each state, the jobs of the queue `name` in the order of an index.
FIRST_JOBS = {
    "available": "state = 'available' AND queue = name ORDER BY priority DESC, run_at",
    # BETWEEN means "=", but leaves an order that only the index jobs_job_aside has.
    "waiting": "state = 'waiting' AND queue BETWEEN name AND name ORDER BY queue, id",
}

_SAMPLE = """
    SELECT * FROM jobs_job TABLESAMPLE SYSTEM (%(percent)s) REPEATABLE (0)
    WHERE state = %(state)s AND queue = ANY(%(queues)s::text[])
"""

# The index jobs_job_key_state has these, apart from the jobs that wait for upstream jobs.
_WAITING_WITH_A_LIMIT = """
    SELECT * FROM jobs_job
    WHERE state = (SELECT 'waiting') AND NOT blocked AND finished_at IS NULL
        AND limit_key IS NOT NULL
    ORDER BY limit_key LIMIT %(cap)s
"""


@dataclass(frozen=True)
class DueJobs:
    """Some due jobs of one queue and state, none of which the leader has marked as paused."""

    queue: str
    paused_task: str | None  # The path that they carry if it is paused, and None for all others.
    count: Count
    oldest_wait: float


def read_waiting_jobs(counts: Mapping[str, Count]) -> list[DueJobs]:
    """`counts` has the number of `waiting` jobs in each queue."""
    if not any(counts.values()):
        return []
    cap = {"cap": EXACT_UP_TO + 1}
    [(with_a_limit,)] = fetch_all(f"SELECT count(*) FROM ({_WAITING_WITH_A_LIMIT}) AS capped", cap)
    if with_a_limit > EXACT_UP_TO:
        return _read_queue_by_queue("waiting", counts)
    return _group(_WAITING_WITH_A_LIMIT, **cap) if with_a_limit else []


def read_available_jobs(counts: Mapping[str, Count]) -> list[DueJobs]:
    """`counts` has the number of `available` jobs in each queue."""
    return _read_queue_by_queue("available", counts)


def _read_queue_by_queue(state: str, counts: Mapping[str, Count]) -> list[DueJobs]:
    limits = [EXACT_UP_TO if count.exact else FIRST_JOBS_READ for count in counts.values()]
    first_jobs = _FIRST_OF_EACH_QUEUE.format(FIRST_JOBS[state])
    groups = _group(first_jobs, queues=list(counts), limits=limits)
    if not (large := [queue for queue, count in counts.items() if not count.exact]):
        return groups
    percent = sample_percent()
    found = {(group.queue, group.paused_task): group for group in groups}
    for group in _group(_SAMPLE, percent=percent, state=state, queues=large):
        first = found.get((group.queue, group.paused_task), group)
        found[group.queue, group.paused_task] = replace(
            group,
            count=Count(max(round(group.count.value * 100 / percent), first.count.value)),
            oldest_wait=max(group.oldest_wait, first.oldest_wait),
        )
    return [
        replace(group, count=Count.estimate(group.count.value)) if group.queue in large else group
        for group in found.values()
    ]


def _group(jobs: str, **parameters: Any) -> list[DueJobs]:
    rows = fetch_all(_GROUPS.format(jobs=jobs), parameters)
    return [DueJobs(queue, task, Count(count), max(wait, 0)) for queue, task, count, wait in rows]
