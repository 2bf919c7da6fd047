"""Reads the part of a workflow that lies around a job."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple
from uuid import UUID

from jobs.reports.sql import fetch_all
from jobs.store.states import FINISHED, State

# A *fan* is the jobs that have one relation to one job. Of a larger one, this many are read.
FAN_SAMPLE = 12
# One exploration stops at this distance, or once it has read or passed over so much.
MAX_DISTANCE, MAX_JOBS, MAX_DEPENDENCIES = 20, 300, 500_000

DELETED = "deleted"  # It stands for the state of an upstream job that is gone.

# For each relation, the one that leads back.
REVERSE = {"waits_for": "awaited_by", "parent": "children_of", "step_waits_for": "step_awaited_by"}
REVERSE |= {back: forth for forth, back in REVERSE.items()}

_FANS = f"""
    SELECT job.id, size, upstream_id, job_id, always, met, step_id IS NOT NULL, is_child
    FROM unnest(%(ids)s::uuid[]) AS job (id),
    -- Each of the job's fans, on either side of it.
    LATERAL (
        SELECT count(*) AS size, array_agg(id) AS ids, min(id) FILTER (WHERE NOT met) AS unmet
        FROM jobs_dependency WHERE job_id = job.id GROUP BY step_id IS NULL, is_child
        UNION ALL
        SELECT count(*), array_agg(id), min(id) FILTER (WHERE NOT met)
        FROM jobs_dependency WHERE upstream_id = job.id GROUP BY step_id IS NULL, is_child
    ) AS fan,
    -- All of a small fan. Of a large one the first, the last, some evenly between them, and one
    -- that is still waited for, since that may be all that blocks the workflow.
    LATERAL (
        SELECT ids[1 + n * (size - 1) / {FAN_SAMPLE - 1}] AS id
        FROM generate_series(0, {FAN_SAMPLE - 1}) AS n
        UNION SELECT unmet ORDER BY id
    ) AS picked,
    LATERAL (SELECT * FROM jobs_dependency WHERE id = picked.id OFFSET 0) AS dependency
"""

_JOBS = "SELECT id, task, state, blocked FROM jobs_job WHERE id = ANY(%(ids)s::uuid[])"


class Node(NamedTuple):
    """What is needed of a job to give it its place."""

    id: UUID
    task: str = ""
    state: str = DELETED
    blocked: bool = False


@dataclass(frozen=True)
class Edge:
    """A dependency."""

    upstream: UUID
    dependent: UUID
    always: bool
    met: bool
    in_step: bool
    is_child: bool

    def relation_from(self, job_id: UUID) -> str:
        """How the job at the other end is related to this one."""
        down = "parent" if self.is_child else "step_waits_for" if self.in_step else "waits_for"
        return down if job_id == self.upstream else REVERSE[down]

    def other_end(self, job_id: UUID) -> UUID:
        return self.dependent if job_id == self.upstream else self.upstream


class Graph:
    """The jobs and dependencies that have been read so far."""

    def __init__(self) -> None:
        self.nodes: dict[UUID, Node] = {}
        self.explored: set[UUID] = set()  # The jobs whose own fans have been read.
        self.large_fans: dict[tuple[UUID, str], int] = {}  # The size, by job and relation.
        self._edges: dict[UUID, dict[Edge, None]] = defaultdict(dict)  # An ordered set for each.

    def explore(self, job_ids: Iterable[UUID], distance: int = MAX_DISTANCE) -> None:
        """Reads outward from these jobs, the nearest first."""
        starts = list(job_ids)
        waiting, jobs_left, dependencies_left = starts, MAX_JOBS, MAX_DEPENDENCIES
        for _ in range(distance + 1):
            batch = [id for id in dict.fromkeys(waiting) if id not in self.explored][:jobs_left]
            if not batch or dependencies_left <= 0:
                break
            jobs_left -= len(batch)
            dependencies_left -= self._read_fans(batch)
            waiting = [edge.other_end(id) for id in batch for edge in self.edges_of(id)]
        if new := [id for id in {*starts, *self._edges} if id not in self.nodes]:
            self.nodes |= {id: Node(id) for id in new}
            self.nodes |= {row[0]: Node._make(row) for row in fetch_all(_JOBS, {"ids": new})}

    def _read_fans(self, job_ids: list[UUID]) -> int:
        """Returns the size of the large ones together."""
        large = {}
        for job_id, size, *columns in fetch_all(_FANS, {"ids": job_ids}):
            edge = Edge(*columns)
            self._edges[edge.upstream][edge] = self._edges[edge.dependent][edge] = None
            if size > FAN_SAMPLE:
                large[job_id, edge.relation_from(job_id)] = size
        self.explored.update(job_ids)
        self.large_fans |= large
        return sum(large.values())

    def edges_of(self, job_id: UUID) -> list[Edge]:
        return list(self._edges.get(job_id, ()))

    def related(self, job_ids: Iterable[UUID], relation: str) -> set[UUID]:
        return {
            edge.other_end(id)
            for id in job_ids
            for edge in self.edges_of(id)
            if edge.relation_from(id) == relation
        }

    def blocks(self, edge: Edge) -> bool:
        """Whether the dependent job is waiting because of this dependency."""
        upstream, dependent = self.nodes[edge.upstream], self.nodes[edge.dependent]
        if edge.met or dependent.state != State.WAITING or not dependent.blocked:
            return False
        if upstream.state == State.FAILED:
            return not edge.always
        return upstream.state not in (*FINISHED, DELETED)

    def follow(
        self, job_ids: Iterable[UUID], accepts: Callable[[UUID, Edge], bool]
    ) -> tuple[set[UUID], set[Edge]]:
        """The jobs and edges that are reached from these jobs, along the edges that it accepts."""
        jobs, edges = set(job_ids), set()
        waiting = list(jobs)
        while waiting:
            job_id = waiting.pop()
            for edge in self.edges_of(job_id):
                if accepts(job_id, edge):
                    edges.add(edge)
                    if (other := edge.other_end(job_id)) not in jobs:
                        jobs.add(other)
                        waiting.append(other)
        return jobs, edges
