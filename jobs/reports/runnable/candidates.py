"""The jobs that could start now, unless their limit has no room or their queue is paused.

A candidate is *ready* if it is `available`, or `waiting` for its limit. It is *overdue* if a leader
has yet to make it available: its time has come, its worker has died, its task has been resumed, or
its wait is over.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from jobs.reports.due_jobs import FIRST_JOBS, FIRST_JOBS_READ, IS_DUE
from jobs.reports.estimates import EXACT_UP_TO
from jobs.reports.queues import QueueReport
from jobs.reports.sql import fetch_all
from jobs.store.events import HAS_COME_OR_TIMED_OUT
from jobs.store.expiry import IS_NOT_EXPIRED
from jobs.store.states import StepKind
from jobs.store.task_pauses import IS_NOT_PAUSED, RESUMED_PATHS
from jobs.store.workers import IS_LIVE
from jobs.store.workflows import IS_MET

WAITS_CHECKED = 1000  # From each of the places where a job whose wait is over may be found.

HAS_LIVE_WORKER = f"worker = ANY(ARRAY(SELECT id FROM jobs_worker WHERE {IS_LIVE}))"
_TIME_HAS_COME = "state IN ('scheduled', 'retryable') AND run_at <= statement_timestamp()"

# Unlike the leader's condition, this does not need the dependencies to be marked as met.
_WAIT_IS_OVER = f"""
    CASE WHEN job.step_kind = '{StepKind.EVENT}' THEN {HAS_COME_OR_TIMED_OUT} ELSE (
        SELECT id FROM (
            SELECT id, always, (SELECT state FROM jobs_job WHERE id = upstream_id) AS upstream_state
            FROM jobs_dependency WHERE job_id = job.id AND NOT met ORDER BY id OFFSET 0
        ) AS dependency
        WHERE {IS_MET} IS NOT TRUE LIMIT 1
    ) IS NULL END
"""

# It is one statement, so that a job which changes its state meanwhile is seen exactly once.
_CANDIDATES = f"""
    WITH reminded AS MATERIALIZED (
        SELECT job_id FROM jobs_reminder WHERE due_at <= statement_timestamp()
        ORDER BY due_at LIMIT %(waits)s + 1
    ),
    -- A worker that dies just after it has finished a job leaves no reminder for the dependents.
    dependent AS (
        SELECT job_id FROM unnest(ARRAY['completed', 'failed', 'cancelled']) AS ending, LATERAL (
            SELECT id FROM jobs_job WHERE state = ending AND finished_at IS NOT NULL
            ORDER BY finished_at DESC LIMIT %(waits)s
        ) AS latest, LATERAL (
            SELECT job_id FROM jobs_dependency WHERE upstream_id = latest.id OFFSET 0
        ) AS dependency
        LIMIT %(waits)s
    ),
    -- Each source gives all the rows that it has read, so that we can tell if it reached its cap.
    found (source, queue, task, limit_key, is_candidate) AS (
        SELECT first.* FROM unnest(
            %(queues)s::text[], %(available)s::int[], %(waiting)s::int[]
        ) AS wanted (name, most_available, most_waiting), LATERAL (
            (
                SELECT 'available', queue, task, limit_key, {IS_NOT_EXPIRED}
                FROM jobs_job WHERE {FIRST_JOBS["available"]} LIMIT most_available + 1
            )
            UNION ALL (
                SELECT 'waiting', queue, task, limit_key,
                    NOT blocked AND NOT paused AND {IS_NOT_EXPIRED}
                FROM jobs_job WHERE {FIRST_JOBS["waiting"]} LIMIT most_waiting + 1
            )
        ) AS first
        UNION ALL (
            SELECT 'timed', queue, task, limit_key, {IS_NOT_EXPIRED}
            FROM jobs_job WHERE {_TIME_HAS_COME} ORDER BY run_at LIMIT %(most)s + 1
        )
        UNION ALL (
            SELECT 'resumed', job.* FROM ({RESUMED_PATHS}) AS resumed, LATERAL (
                SELECT queue, task, limit_key, {IS_NOT_EXPIRED} FROM jobs_job
                WHERE paused AND state = 'waiting' AND task BETWEEN path AND path
                ORDER BY task LIMIT %(most)s + 1
            ) AS job
            LIMIT %(most)s + 1
        )
        UNION ALL
        SELECT 'abandoned', queue, task, limit_key, NOT cancel_requested AND {IS_NOT_EXPIRED}
        FROM jobs_job WHERE state = 'running' AND NOT {HAS_LIVE_WORKER}
        UNION ALL
        SELECT 'released', job.* FROM (TABLE reminded UNION TABLE dependent) AS waiter, LATERAL (
            SELECT queue, task, limit_key, run_at <= statement_timestamp() AND {_WAIT_IS_OVER}
            FROM jobs_job AS job
            WHERE id = waiter.job_id AND state = (SELECT 'waiting') AND (SELECT blocked) OFFSET 0
        ) AS job
    )
    SELECT source, queue, limit_key, count(*),
        count(*) FILTER (WHERE is_candidate AND {IS_NOT_PAUSED})
    FROM found GROUP BY source, queue, limit_key
    UNION ALL
    SELECT 'reminders', '', NULL, count(*), 0 FROM reminded
"""

_SAMPLE = f"""
    SELECT queue, limit_key, count(*) FROM jobs_job TABLESAMPLE SYSTEM (%(percent)s) REPEATABLE (0)
    WHERE queue = ANY(%(queues)s::text[]) AND ({IS_DUE} OR {_TIME_HAS_COME})
        AND {IS_NOT_EXPIRED} AND {IS_NOT_PAUSED}
    GROUP BY queue, limit_key
"""


class Group(NamedTuple):
    """The jobs of one queue that have the same limit key, or that have no limit."""

    queue: str
    limit_key: str | None


@dataclass
class Candidates:
    """How many candidates were seen in each group, and where there were too many jobs to read."""

    ready: Counter[Group] = field(default_factory=Counter)
    overdue: Counter[Group] = field(default_factory=Counter)
    with_more_available: set[str] = field(default_factory=set)  # These two hold queues' names.
    with_more_waiting: set[str] = field(default_factory=set)
    has_more_overdue: bool = False

    @property
    def long_queues(self) -> set[str]:
        return self.with_more_available | self.with_more_waiting


def read_candidates(queues: Sequence[QueueReport]) -> Candidates:
    """Reads the ready jobs of these queues, and the overdue jobs of all."""
    seen = Candidates()
    ready_rows, overdue_rows = Counter[tuple[str, str]](), Counter[str]()
    names = [queue.name for queue in queues]
    caps = {
        state: [EXACT_UP_TO if q.counts[state].exact else FIRST_JOBS_READ for q in queues]
        for state in FIRST_JOBS
    }
    parameters = {"queues": names, "most": EXACT_UP_TO, "waits": WAITS_CHECKED, **caps}
    for source, queue, limit_key, rows, jobs in fetch_all(_CANDIDATES, parameters):
        if is_ready := source in FIRST_JOBS:
            ready_rows[source, queue] += rows
        else:
            overdue_rows[source] += rows
        if jobs:
            (seen.ready if is_ready else seen.overdue)[Group(queue, limit_key)] += jobs
    seen.with_more_available, seen.with_more_waiting = (
        {
            name
            for name, cap in zip(names, caps[state], strict=True)
            if ready_rows[state, name] > cap
        }
        for state in ("available", "waiting")
    )
    seen.has_more_overdue = (
        max(overdue_rows["timed"], overdue_rows["resumed"]) > EXACT_UP_TO
        or overdue_rows["reminders"] > WAITS_CHECKED
    )
    return seen


def sample_candidates(queues: Collection[str], percent: float) -> dict[Group, int]:
    """Counts them in a sample of the table, but for abandoned jobs and those whose wait is over."""
    rows = fetch_all(_SAMPLE, {"queues": list(queues), "percent": percent})
    return {Group(queue, limit_key): count for queue, limit_key, count in rows}
