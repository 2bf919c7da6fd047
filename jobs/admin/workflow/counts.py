"""Counts the jobs of each group by state, from a sample if they are many."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple
from uuid import UUID

from jobs.admin.queries.relations import ALL_RELATIONS, Route
from jobs.admin.workflow.graph import DELETED, REVERSE
from jobs.reports.estimates import Count
from jobs.reports.sql import fetch_all
from jobs.store.states import State

SAMPLED_JOBS = 5000  # For all of a page's groups together.

# A sample would miss a few jobs in these states, and they are what an operator looks for. So the
# newest jobs in each state, this many for all groups together, are checked for being in the group.
SOUGHT_STATES = (State.FAILED, State.RETRYABLE, State.RUNNING)
SOUGHT_JOBS = 2000

# The related jobs, each with the number of jobs that those from which it was reached stand for.
_REACHED = """MATERIALIZED (
    SELECT next.id, sum(weight) AS weight
    FROM unnest(%(ids)s::uuid[], %(weights)s::float8[]) AS job (id, weight), {lateral} AS next
    GROUP BY next.id
)"""

# The same, and quicker, where no job can be reached twice.
_REACHED_ONCE = """NOT MATERIALIZED (
    SELECT next.id, weight
    FROM unnest(%(ids)s::uuid[], %(weights)s::float8[]) AS job (id, weight), {lateral} AS next
)"""

_SAMPLE = f"""
    WITH reached AS {{reached}},
    total AS MATERIALIZED (SELECT sum(weight) AS weight, count(*) FROM reached),
    -- The hash keeps the sample the same at each refresh, and free of any pattern in the jobs.
    picked AS MATERIALIZED (
        SELECT * FROM reached
        WHERE uuid_hash(id) %% (SELECT (count - 1) / %(size)s + 1 FROM total) = 0
    )
    SELECT job.id, coalesce(task, ''), coalesce(state, '{DELETED}'),
        -- The picked jobs also stand for the others. A job to which many lead is still one job.
        CASE WHEN %(is_whole)s THEN (SELECT count FROM total)::float8 / count(*) OVER ()
        ELSE job.weight * (SELECT weight FROM total) / sum(job.weight) OVER ()
            / (SELECT count(*) FROM {{back}} AS earlier) END,
        (SELECT count FROM total) <= %(size)s
    FROM picked AS job
    LEFT JOIN LATERAL (SELECT task, state FROM jobs_job WHERE id = job.id OFFSET 0) AS own ON true
"""

_SOUGHT = """
    -- How many jobs were checked, and those from which the route leads back to its start.
    SELECT count(*), array_agg(id ORDER BY id) FILTER (WHERE {leads_back}) FROM (
        -- OFFSET 0 keeps the planner from walking the primary key to get this order.
        SELECT id FROM (
            SELECT id FROM jobs_job WHERE state = %(state)s AND task = ANY(%(tasks)s) OFFSET 0
        ) AS job ORDER BY id DESC LIMIT %(limit)s + 1
    ) AS job
"""


class Member(NamedTuple):
    """A job in a sample."""

    id: UUID
    task: str = ""
    state: str = ""
    weight: float = 1  # How many of the group's jobs it stands for.


class Sample(NamedTuple):
    """Some of a group's jobs, or all of them."""

    members: list[Member]
    is_whole: bool = True
    knows_total: bool = True  # Otherwise the sum of the weights is only an estimate.


@dataclass(frozen=True)
class GroupCounts:
    """What a group's box says."""

    total: Count
    by_state: dict[str, Count]  # An estimate of 0 says that none were found, but some may exist.
    tasks: list[str]  # The commonest first.
    failed_ids: list[UUID]  # Those that were found.
    is_sampled: bool


def count_groups(routes: list[Route]) -> dict[Route, GroupCounts]:
    """Each route must come after the one that it extends, whose sample it goes on from."""
    samples = {Route(each.start, ()): Sample([Member(each.start)]) for each in routes}
    for route in routes:
        earlier = samples[Route(route.start, route.relations[:-1])]
        samples[route] = _follow(earlier, route.relations[-1], SAMPLED_JOBS // len(routes))
    return {route: _count(route, samples[route], SOUGHT_JOBS // len(routes)) for route in routes}


def _follow(sample: Sample, relation: str, size: int) -> Sample:
    forth, back = ALL_RELATIONS[relation], ALL_RELATIONS[REVERSE[relation]]
    parameters = {
        "ids": [member.id for member in sample.members],
        "weights": [float(member.weight) for member in sample.members],
        "size": size,
        "is_whole": sample.is_whole,
    }
    # One job's fan has no job twice, unless two steps await it.
    is_one_fan = len(sample.members) == 1 and not relation.startswith("step_")
    reached = (_REACHED_ONCE if is_one_fan else _REACHED).format(lateral=forth.lateral)
    sql = _SAMPLE.format(reached=reached, back=back.lateral)
    rows = fetch_all(sql, parameters)
    is_whole = sample.is_whole and all(row[-1] for row in rows)
    return Sample([Member._make(row[:-1]) for row in rows], is_whole, knows_total=sample.is_whole)


def _count(route: Route, sample: Sample, sought_jobs: int) -> GroupCounts:
    weights: dict[str, float] = dict.fromkeys([*State.values, DELETED], 0)
    for member in sample.members:
        weights[member.state] += member.weight
    tasks = [
        task for task, _ in Counter(each.task for each in sample.members).most_common() if task
    ]
    failed_ids = sorted(each.id for each in sample.members if each.state == State.FAILED)
    total = sum(weights.values())
    if sample.is_whole:
        by_state = {state: Count(round(weight)) for state, weight in weights.items() if weight}
        return GroupCounts(Count(round(total)), by_state, tasks, failed_ids, is_sampled=False)

    estimates = {state: Count.estimate(weight) for state, weight in weights.items()}
    for state in SOUGHT_STATES:
        found, is_all = _seek(route, state, tasks, sought_jobs)
        at_least = Count.estimate(max(weights[state], len(found)))
        estimates[state] = Count(len(found)) if is_all else at_least
        if state == State.FAILED:
            failed_ids = found or failed_ids
    by_state = {
        state: count
        for state, count in estimates.items()
        if count or (state == State.FAILED and not count.exact)
    }
    count = Count(round(total)) if sample.knows_total else Count.estimate(total)
    return GroupCounts(count, by_state, tasks, failed_ids, is_sampled=True)


def _seek(route: Route, state: str, tasks: list[str], limit: int) -> tuple[list[UUID], bool]:
    """The group's jobs of these tasks in this state, and whether those are all of them."""
    # Each EXISTS goes one relation back, and calls the job that it gets to `job` again.
    leads_back = "job.id = %(start)s"
    for relation in route.relations:
        back = ALL_RELATIONS[REVERSE[relation]].lateral
        leads_back = f"EXISTS (SELECT FROM {back} AS job WHERE {leads_back} OFFSET 0)"
    parameters = {"start": route.start, "state": state, "tasks": tasks, "limit": limit}
    [(checked, found)] = fetch_all(_SOUGHT.format(leads_back=leads_back), parameters)
    return found or [], checked <= limit
