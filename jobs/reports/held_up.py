"""Counts the jobs that cannot go on until a failed job is retried.

A failed job *holds up* the jobs that wait for it to complete. None of those can finish, so each in
turn holds up all that wait for it, even with `always` or in a step. A job that has finished or is
free to run holds up nothing, whatever it once waited for.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from uuid import UUID

from django.utils.translation import gettext as _

from jobs.reports.formatting import format_number
from jobs.reports.sql import along_indexes, fetch_all

# This is about a row of `jobs_dependency`. The subquery makes it one look-up by the primary key.
STILL_WAITS = "(SELECT state = 'waiting' AND blocked FROM jobs_job WHERE id = job_id)"

_COUNT = f"""
    -- A row is either a dependency or a job. Each is reached once and costs one look-up, so the
    -- limit on rows bounds the work, however many ways lead to a job.
    WITH RECURSIVE reached (job_id, dependency_id, is_held_up) AS (
        SELECT job_id, id, NOT met AND NOT always AND {STILL_WAITS}
        FROM jobs_dependency WHERE upstream_id = ANY(%(failed)s::uuid[])
        UNION
        SELECT next.* FROM reached, LATERAL (
            -- A dependency leads to its job, and a job to the dependencies on it.
            SELECT reached.job_id, NULL::bigint, true WHERE reached.dependency_id IS NOT NULL
            UNION ALL
            SELECT job_id, id, NOT met AND {STILL_WAITS} FROM jobs_dependency
            WHERE reached.dependency_id IS NULL AND upstream_id = reached.job_id
            OFFSET 0
        ) AS next
        WHERE reached.is_held_up
    )
    -- The limit ends the recursion too.
    SELECT count(DISTINCT job_id) FILTER (WHERE is_held_up), count(*) <= %(rows)s
    FROM (TABLE reached LIMIT %(rows)s + 1) AS reached
"""


@dataclass(frozen=True)
class HeldUp:
    """A number of jobs. Unless it is exact, the counting stopped there, and there may be more."""

    value: int
    exact: bool = True

    def __str__(self) -> str:
        digits = format_number(self.value)
        return digits if self.exact else _("at least %(count)s") % {"count": digits}


def count_held_up(failed_ids: Sequence[UUID], follow: int) -> HeldUp:
    """Counts each job once, and stops after about `follow` dependencies."""
    with along_indexes():
        [(count, exact)] = fetch_all(_COUNT, {"failed": list(failed_ids), "rows": 2 * follow})
    return HeldUp(count, exact)
