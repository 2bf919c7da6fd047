"""The ways in which jobs are related to one job, for its page and for the list's filters."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Relation:
    """Which rows of `jobs_dependency` lead from the given job to the related ones."""

    given: str  # The column that has the given job.
    related: str
    condition: str

    def rows(self, parameter: str) -> str:
        return f"FROM jobs_dependency WHERE {self.given} = %({parameter})s AND {self.condition}"


_AFTER, _IN_A_STEP = "step_id IS NULL", "step_id IS NOT NULL AND NOT is_child"

# Each has the name of the list's filter that selects those jobs.
RELATIONS = {
    "awaited_by": Relation("job_id", "upstream_id", _AFTER),
    "waits_for": Relation("upstream_id", "job_id", _AFTER),
    "children_of": Relation("job_id", "upstream_id", "is_child"),
    "step_awaited_by": Relation("job_id", "upstream_id", _IN_A_STEP),
    "step_waits_for": Relation("upstream_id", "job_id", _IN_A_STEP),
}
PARENT = Relation("upstream_id", "job_id", "is_child")
