"""One page of a job's children, or of its other related jobs, when there are very many.

Joining all of them to their jobs would take most of a page's time. Their ids are in the rows of
`jobs_dependency`, so only a page and a sample are looked up, to leave out jobs that were deleted.
"""

from uuid import UUID

from jobs.admin.queries.relations import Relation
from jobs.reports.sql import fetch_all

SAMPLE_ONE_IN = 101  # A prime, so that the sample does not fall in step with a pattern in the rows.

_ESTIMATE = """
    SELECT count(*) * %(one_in)s {rows} AND mod(id, %(one_in)s) = 0
        AND (SELECT true FROM jobs_job WHERE jobs_job.id = {related})
"""

_NEWEST = """
    -- MATERIALIZED keeps the planner from walking through all jobs' dependencies in this order.
    WITH related (job) AS MATERIALIZED (SELECT {related} {rows} AND {related} < %(before)s)
    -- OFFSET 0 puts the sort first, so that the lookups stop once the page is full.
    SELECT job FROM (SELECT DISTINCT ON (job) job FROM related ORDER BY job DESC OFFSET 0) AS sorted
    WHERE (SELECT true FROM jobs_job WHERE id = job) ORDER BY job DESC LIMIT %(size)s
"""


def estimate_related(relation: Relation, job_id: UUID) -> int:
    sql = _ESTIMATE.format(related=relation.related, rows=relation.rows("job"))
    [(estimate,)] = fetch_all(sql, {"job": job_id, "one_in": SAMPLE_ONE_IN})
    return int(estimate)


def newest_related(relation: Relation, job_id: UUID, size: int, before: UUID) -> list[UUID]:
    sql = _NEWEST.format(related=relation.related, rows=relation.rows("job"))
    return [id for (id,) in fetch_all(sql, {"job": job_id, "size": size, "before": before})]
