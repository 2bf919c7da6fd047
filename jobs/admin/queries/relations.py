"""The ways in which jobs are related to one job, for its page and for the list's filters."""

import re
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from jobs.reports.held_up import STILL_WAITS
from jobs.reports.sql import along_indexes, fetch_all


@dataclass(frozen=True)
class Relation:
    """Which rows of `jobs_dependency` lead from the given job to the related ones."""

    given: str  # The column that has the given job.
    related: str
    condition: str

    def rows(self, parameter: str) -> str:
        return f"FROM jobs_dependency WHERE {self.given} = %({parameter})s AND {self.condition}"

    @property
    def lateral(self) -> str:
        """A subquery for the `id` of each job that is related to the one with `job.id`."""
        rows = f"FROM jobs_dependency WHERE {self.given} = job.id AND {self.condition}"
        return f"LATERAL (SELECT {self.related} AS id {rows} OFFSET 0)"


_AFTER, _IN_A_STEP = "step_id IS NULL", "step_id IS NOT NULL AND NOT is_child"

# Each has the name of the list's filter that selects those jobs.
RELATIONS = {
    "awaited_by": Relation("job_id", "upstream_id", _AFTER),
    "waits_for": Relation("upstream_id", "job_id", _AFTER),
    "children_of": Relation("job_id", "upstream_id", "is_child"),
    "step_awaited_by": Relation("job_id", "upstream_id", _IN_A_STEP),
    "step_waits_for": Relation("upstream_id", "job_id", _IN_A_STEP),
}
ALL_RELATIONS = RELATIONS | {"parent": Relation("upstream_id", "job_id", "is_child")}

_HOLDERS = f"""
    -- The given job, and those of the jobs that it holds up for which others wait in turn.
    WITH RECURSIVE holder (id) AS (
        SELECT %(job)s::uuid
        UNION
        SELECT job_id FROM holder, LATERAL (
            SELECT job_id, met, always FROM jobs_dependency WHERE upstream_id = holder.id OFFSET 0
        ) AS next
        WHERE NOT met AND NOT (always AND (%(needs_only)s OR holder.id = %(job)s)) AND (
            SELECT {STILL_WAITS} FROM (
                SELECT upstream_id AS job_id FROM jobs_dependency
                WHERE upstream_id = next.job_id LIMIT 1
            ) AS awaited
        )
    )
    TABLE holder
"""

_IS_HELD_UP = """state = 'waiting' AND blocked AND id IN (
    SELECT job_id FROM jobs_dependency
    WHERE upstream_id IN (SELECT unnest(%(holders)s::uuid[]))
        AND NOT met AND NOT (always AND (%(needs_only)s OR upstream_id = %(failed)s))
)"""

MAX_ROUTE_LENGTH = 8
ROUTE_PATTERN = re.compile(
    rf"\A[0-9a-f]{{8}}(-[0-9a-f]{{4}}){{3}}-[0-9a-f]{{12}}"
    rf"(\.({'|'.join(ALL_RELATIONS)})){{1,{MAX_ROUTE_LENGTH}}}\Z"
)


@dataclass(frozen=True)
class Route:
    """The jobs that are reached from one job by following some relations, one after the other.

    That is how a box in the picture of a workflow names its jobs to the list.
    """

    start: UUID
    relations: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> "Route":
        """The text must match ROUTE_PATTERN."""
        start, *relations = text.split(".")
        return cls(UUID(start), tuple(relations))

    def __str__(self) -> str:
        return ".".join([str(self.start), *self.relations])

    def then(self, relation: str) -> "Route":
        return Route(self.start, (*self.relations, relation))

    @property
    def as_filter(self) -> dict[str, str]:
        """A relation that has a filter of its own gets that, since it reads better in the list."""
        if len(self.relations) == 1 and self.relations[0] in RELATIONS:
            return {self.relations[0]: str(self.start)}
        return {"route": str(self)}

    def where(self) -> tuple[str, dict[str, Any]]:
        """A condition on `jobs_job`, and its parameters."""
        *earlier, last = map(ALL_RELATIONS.__getitem__, self.relations)
        jobs = "SELECT %(job)s::uuid AS id"
        for relation in earlier:
            jobs = f"SELECT DISTINCT next.id FROM ({jobs}) AS job, {relation.lateral} AS next"
        condition = f"""id IN (
            SELECT {last.related} FROM jobs_dependency
            WHERE {last.given} IN (SELECT unnest(%(route_ids)s::uuid[])) AND {last.condition}
        )"""
        return condition, {"route_ids": _read_ids(jobs, job=self.start)}


def where_held_up_by(job_id: UUID, *, needs_only: bool) -> tuple[str, dict[str, Any]]:
    """Selects the jobs that `jobs.reports.held_up` counts, however many there are.

    `needs_only` leaves out those that would go on if the jobs before them were cancelled, because
    they have `always` or wait in a step.
    """
    holders = _read_ids(_HOLDERS, job=job_id, needs_only=needs_only)
    return _IS_HELD_UP, {"failed": job_id, "needs_only": needs_only, "holders": holders}


def _read_ids(sql: str, **parameters: object) -> str:
    """An array as PostgreSQL writes it, since the ids only go back into the list's query.

    They are read apart from that query to keep the planner on the indexes. Where one job has most
    of the dependencies, it takes every job to have as many, and would scan the table for each.
    """
    with along_indexes():
        [(ids,)] = fetch_all(f"SELECT ARRAY({sql})::text", parameters)
    return str(ids)
