"""The jobs that a job's page links to: those that it waits for, and those that wait for it."""

from dataclasses import dataclass
from uuid import UUID

from jobs.admin.presenters import JobPresenter, Viewer
from jobs.admin.queries.relations import ALL_RELATIONS
from jobs.models import Job
from jobs.reports.sql import fetch_all

MAX_RELATED_JOBS = 20  # Of each relation. A link leads to the rest.

_FIRST_JOBS = " UNION ALL ".join(
    f"""
    SELECT '{name}', first.*, total.* FROM (
        SELECT {relation.related}, always, met, id {relation.rows("job")}
        ORDER BY met, id LIMIT {MAX_RELATED_JOBS}
    ) AS first, (
        SELECT count(*), count(*) FILTER (WHERE NOT met) AS unmet {relation.rows("job")}
    ) AS total
    """
    for name, relation in ALL_RELATIONS.items()
)


@dataclass(frozen=True)
class RelatedJobs:
    """The first jobs of one relation, beginning with those whose dependency is not met."""

    rows: list[tuple[UUID, JobPresenter | None, bool]]  # The id, the job if it exists, `always`.
    count: int
    unmet: int


def read_related_jobs(job: Job, viewer: Viewer) -> dict[str, RelatedJobs]:
    """By the relation's name. One that has no jobs is left out."""
    rows = fetch_all(f"{_FIRST_JOBS} ORDER BY met, id", {"job": job.id})
    presenters = viewer.present_by_id(row[1] for row in rows)
    related: dict[str, RelatedJobs] = {}
    for name, job_id, always, _met, _id, count, unmet in rows:
        jobs = related.setdefault(name, RelatedJobs([], count, unmet))
        jobs.rows.append((job_id, presenters.get(job_id), always))
    return related
