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

# All the counts for one page together follow about this many dependencies.
MAX_FOLLOWED = 12_000

# This is about a row of `jobs_dependency`. The subquery makes it one look-up by the primary key.
STILL_WAITS = "(SELECT state = 'waiting' AND blocked FROM jobs_job WHERE id = job_id)"

_COUNT = f"""
    -- A row is either a dependency or a job. Each is reached once and costs one look-up, so the
    -- limit on rows bounds the work, however many ways lead to a job.
    WITH RECURSIVE reached (job_id, dependency_id, is_held_up) AS (
        SELECT job_id, id, NOT met AND NOT always AND {STILL_WAITS}
        FROM jobs_dependency WHERE upstream_id = ANY(failed.ids::uuid[])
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

# An array cannot hold arrays of different lengths, so each set of failed jobs comes as text.
_COUNT_EACH = f"""
    SELECT counted.* FROM unnest(%(sets)s::text[]) WITH ORDINALITY AS failed (ids, number),
        LATERAL ({_COUNT}) AS counted
    ORDER BY number
"""


@dataclass(frozen=True)
class HeldUp:
    """A number of jobs. Unless it is exact, the counting stopped there, and there may be more."""

    value: int
    exact: bool = True

    def __str__(self) -> str:
        if self.exact:
            return format_number(self.value)
        # Where the counting stopped means nothing, so it is rounded down to two digits.
        unit = 10 ** max(len(str(self.value)) - 2, 0)
        return _("at least %(count)s") % {"count": format_number(self.value // unit * unit)}


def count_held_up(sets: Sequence[Sequence[UUID]], follow: int | None = None) -> list[HeldUp]:
    """For each set of failed jobs, how many jobs they hold up together."""
    if not sets:
        return []
    parameters = {
        "sets": ["{" + ",".join(map(str, failed_ids)) + "}" for failed_ids in sets],
        # There is one row for each dependency, and one for its job.
        "rows": 2 * ((follow or MAX_FOLLOWED) // len(sets)),
    }
    with along_indexes():
        return [HeldUp(*row) for row in fetch_all(_COUNT_EACH, parameters)]
