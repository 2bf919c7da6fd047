"""Turns filters into SQL, and reads the ids of the jobs that match, newest first."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from jobs.admin.queries.many_related import estimate_related, newest_related
from jobs.admin.queries.relations import RELATIONS, Route, where_held_up_by
from jobs.models import Job, TaskPause
from jobs.reports.clock import database_now
from jobs.reports.due_jobs import IS_DUE, IS_IN_BACKLOG
from jobs.reports.estimates import Count, sample_percent
from jobs.reports.failures import FAILING_STATES, JOBS_WITH_CAUSE
from jobs.reports.sql import fetch_all, local_settings
from jobs.store.states import FINISHED_SQL
from jobs.store.steps import IS_ASLEEP

LOWEST_ID, HIGHEST_ID = UUID(int=0), UUID(int=2**128 - 1)

# As the value of the filter `error` or `place`, this selects the jobs that have none.
NOT_RECORDED = "-"

# For each value of the filter `time`: a column, and how it compares with the time that long ago.
TIME_FILTERS = {
    "hour": ("created_at", ">=", timedelta(hours=1)),
    "day": ("created_at", ">=", timedelta(days=1)),
    "week": ("created_at", ">=", timedelta(weeks=1)),
    "older": ("created_at", "<", timedelta(days=1)),
    "finished-hour": ("finished_at", ">=", timedelta(hours=1)),
    "finished-day": ("finished_at", ">=", timedelta(days=1)),
}

# The time in a job's id comes from the host that enqueued it, and `created_at` from the database.
# The time filters allow for a host whose clock is this far behind.
MAX_CLOCK_SKEW = timedelta(hours=3)

# Matches are counted exactly if the sample suggests no more than this many. The limit is higher in
# states other than available and completed, where a small index holds all the jobs.
EXACT_UP_TO, INDEXED_EXACT_UP_TO = 30_000, 150_000

# No index begins with the step, so its job leads to the dependencies.
_IS_AWAITED_BY_STEP = """id IN (
    SELECT upstream_id FROM jobs_dependency
    WHERE job_id = (SELECT job_id FROM jobs_step WHERE id = %(wait)s) AND step_id = %(wait)s
)"""

_SAMPLE = """
    -- How many jobs of the sample match.
    SELECT count(*),
        -- The id below a full page of sampled matches. The whole table has at least as many
        -- matches above that id, so the real page cannot reach further back.
        (array_agg(id ORDER BY id DESC) FILTER (WHERE id < %(before)s))[%(size)s + 1]
    FROM jobs_job TABLESAMPLE SYSTEM (%(percent)s) REPEATABLE (0) WHERE {where}
"""

_PAGE = """
    -- MATERIALIZED hides the ORDER BY below from this scan, so it takes the best index for the
    -- filters instead of walking the primary key.
    WITH matches AS MATERIALIZED (SELECT id FROM jobs_job WHERE {where})
    -- Their count, and the page with one more id, which shows whether another page follows.
    SELECT (SELECT count(*) FROM matches), array(
        SELECT id FROM matches WHERE id < %(before)s ORDER BY id DESC LIMIT %(size)s + 1
    )
"""

_PAGE_OF_CAUSE = """
    -- The name hides the table from the query that follows, which so reads only the cause's index.
    WITH jobs_job AS ({jobs}) SELECT * FROM ({page}) AS page
"""

_NEWEST = """
    -- The window function counts the matches before LIMIT drops any.
    SELECT id, count(*) OVER () FROM jobs_job WHERE {where} AND id < %(before)s
    ORDER BY id DESC LIMIT %(size)s
"""


@dataclass(frozen=True)
class Matches:
    """Some of the jobs that match, newest first."""

    ids: list[UUID]
    count: Count  # Of the matches that were counted, which can be more than `ids`.
    next_before: UUID | None = None  # If there may be older matches, the `before` that gets them.


@dataclass(frozen=True)
class Selection:
    """A set of filters, all of which a job must match. A field left out matches any job."""

    states: tuple[str, ...] | None = None
    queue: str = ""
    task: str = ""
    error: str = ""  # The dotted path of the exception's class.
    place: str = ""  # The line that raised it.
    cause: int | None = None  # See `jobs.models.causes`.
    time: str = ""  # A key of TIME_FILTERS.
    waits_for: UUID | None = None  # Selects the dependent jobs of this job.
    awaited_by: UUID | None = None  # Selects the upstream jobs of this job.
    children_of: UUID | None = None
    step_awaited_by: UUID | None = None  # Selects the other jobs that this job's steps wait for.
    step_waits_for: UUID | None = None  # Selects those, but for its parent, whose steps await it.
    held_up_by: UUID | None = None  # Selects all that cannot go on until this job has completed.
    needs_only: str = ""  # Any value leaves out those that need not have it complete.
    route: str = ""  # A `Route` as text.
    wait: int | None = None  # Selects the jobs of one `wait_for_jobs`, by the id of its step.
    # A key is named by one of its jobs. The key or its hash in a link would give a secret away, and
    # a filter that took either would confirm a guess.
    limit_of: UUID | None = None  # Selects the jobs with this job's limit key.
    key_of: UUID | None = None  # Selects those that take turns under the same key as this job.
    backlog: str = ""  # Any value selects the jobs that are available or wait only for a limit.
    paused_task: str = ""  # Selects the due jobs of this paused task, under any of its names.
    ids: tuple[UUID, ...] | None = None
    skips_sleepers: bool = False

    @property
    def effective_states(self) -> tuple[str, ...] | None:
        """A filter by error covers the retryable and failed jobs, unless a state was chosen."""
        is_by_error = self.error or self.cause is not None
        return FAILING_STATES if self.states is None and is_by_error else self.states

    def where(self) -> tuple[str, dict[str, Any]]:
        """An SQL condition on jobs_job, and its parameters."""
        conditions = ["true"]
        parameters: dict[str, Any] = vars(self) | {"ids": list(self.ids or ())}
        if (states := self.effective_states) is not None:
            parameters["states"] = list(states)
            conditions.append("state = ANY(%(states)s::text[])")
        if self.queue:
            conditions.append("queue = %(queue)s")
        if self.task:
            conditions.append("task = %(task)s")
        for name, column in [("error", "error_type"), ("place", "error_place")]:
            if parameters[name] == NOT_RECORDED:
                conditions.append(f"coalesce({column}, '') = ''")
            elif parameters[name]:
                conditions.append(f"{column} = %({name})s")
        if self.cause is not None:
            # With IS TRUE, the ids are read once into a hash table. The planner takes every cause
            # to be rare, and in a join it would go through them all again for each job.
            conditions.append(f"(id IN (SELECT id FROM ({JOBS_WITH_CAUSE}) AS job)) IS TRUE")
        if self.time:
            column, operator, parameters["age"] = TIME_FILTERS[self.time]
            conditions.append(f"{column} {operator} statement_timestamp() - %(age)s")
            # No index begins with either column, so add a condition that follows from the one
            # above and that an index can answer.
            if column == "finished_at":
                conditions.append(f"state IN {FINISHED_SQL}")
            elif operator == ">=":
                earliest = database_now() - parameters["age"] - MAX_CLOCK_SKEW
                parameters["earliest_id"] = _lowest_id_at(earliest)
                conditions.append("id >= %(earliest_id)s")
        for name, relation in RELATIONS.items():
            if parameters[name]:
                conditions.append(f"id IN (SELECT {relation.related} {relation.rows(name)})")
        if self.held_up_by:
            condition, values = where_held_up_by(self.held_up_by, needs_only=bool(self.needs_only))
            conditions.append(condition)
            parameters |= values
        if self.route:
            condition, values = Route.parse(self.route).where()
            conditions.append(condition)
            parameters |= values
        if self.wait:
            conditions.append(_IS_AWAITED_BY_STEP)
        if self.skips_sleepers:
            conditions.append(f"NOT {IS_ASLEEP}")
        if self.limit_of:
            _fair_key, parameters["limit_key"] = _keys_of(self.limit_of)
            conditions.append("limit_key = %(limit_key)s")
        if self.key_of:
            fair_key, limit_key = _keys_of(self.key_of)
            parameters["key"] = fair_key or limit_key
            column = "fair_key" if fair_key else "fair_key IS NULL AND limit_key"
            conditions.append(f"{column} = %(key)s")
        if self.backlog:
            conditions.append(IS_IN_BACKLOG)
        if self.paused_task:
            pause = TaskPause.objects.filter(task=self.paused_task).first()
            parameters["paths"] = pause.paths if pause else []
            conditions.append(f"{IS_DUE} AND task = ANY(%(paths)s::text[])")
        if self.ids is not None:
            conditions.append("id = ANY(%(ids)s::uuid[])")
        return " AND ".join(conditions), parameters

    def page(self, size: int, before: UUID = HIGHEST_ID) -> Matches:
        """One page of the list, with a count of the matches on all pages.

        For a plain ORDER BY id DESC LIMIT, the planner walks the primary key backwards, which is
        very slow when the matches are rare or old. So this reads a sample of the table first:

        - If that suggests few matches, one query collects them all and counts them exactly.
        - If it suggests many, the count is an estimate, and the query reads only as far back as
          the sample shows that the page can reach.

        Either way, the table is read once at most.
        """
        if page := self._page_of_cause(size, before) or self._page_of_many_related(size, before):
            return page
        where, parameters = self.where()
        percent = sample_percent()
        parameters |= {"percent": percent, "before": before, "size": size}
        estimate, floor = 0.0, None
        # A sample would have to follow a workflow as far as the page does, and so saves nothing.
        if percent < 100 and not (self.held_up_by or self.route):
            [(sampled, floor)] = fetch_all(_SAMPLE.format(where=where), parameters)
            estimate = sampled * 100 / percent
        exact = estimate <= self._exact_count_limit()
        if not exact:
            parameters["floor"] = floor or LOWEST_ID
            where += " AND id >= %(floor)s AND id < %(before)s"
        # The planner assumes that matches are spread evenly over the ids. When they are all old, it
        # expects far more rows than there are, and avoids a parallel scan because of the cost of
        # passing those rows between processes. Setting that cost to zero keeps the scan parallel.
        with local_settings(parallel_tuple_cost="0"):
            [(count, ids)] = fetch_all(_PAGE.format(where=where), parameters)
        return _first_page(ids, size, Count(count) if exact else Count.estimate(estimate))

    def newest(self, size: int, before: UUID = HIGHEST_ID) -> Matches:
        """The newest matches below `before`, with an exact count of all the matches below it.

        This is for bulk actions, which need a true count and may take longer than a page.
        """
        where, parameters = self.where()
        parameters |= {"before": before, "size": size}
        rows = fetch_all(_NEWEST.format(where=where), parameters)
        ids = [job_id for job_id, _count in rows]
        count = rows[0][1] if rows else 0
        return Matches(ids, Count(count), ids[-1] if count > size else None)

    def _page_of_cause(self, size: int, before: UUID) -> Matches | None:
        """None unless the filters are those of a group's link, which one index can answer."""
        others = Selection(self.states, task=self.task, error=self.error, place=self.place)
        if self.cause is None or self != replace(others, cause=self.cause):
            return None
        where, parameters = others.where()
        sql = _PAGE_OF_CAUSE.format(jobs=JOBS_WITH_CAUSE, page=_PAGE.format(where=where))
        parameters |= {"cause": self.cause, "before": before, "size": size}
        [(count, ids)] = fetch_all(sql, parameters)
        return _first_page(ids, size, Count(count))

    def _page_of_many_related(self, size: int, before: UUID) -> Matches | None:
        """None unless a relation is the only filter, and has too many jobs to count exactly."""
        for name, relation in RELATIONS.items():
            job_id = getattr(self, name)
            is_only_filter = job_id and self == Selection(**{name: job_id})
            if is_only_filter and (estimate := estimate_related(relation, job_id)) > EXACT_UP_TO:
                ids = newest_related(relation, job_id, size + 1, before)
                return _first_page(ids, size, Count.estimate(estimate))
        return None

    def _exact_count_limit(self) -> int:
        states = self.effective_states
        indexed = states and {"available", "completed"}.isdisjoint(states)
        return INDEXED_EXACT_UP_TO if indexed else EXACT_UP_TO


def _first_page(ids: list[UUID], size: int, count: Count) -> Matches:
    return Matches(ids[:size], count, ids[size - 1] if len(ids) > size else None)


def _keys_of(job_id: UUID) -> tuple[str | None, str | None]:
    """The fair key and the limit key. A job that is gone has neither, and None matches no job."""
    keys = Job.objects.filter(id=job_id).values_list("fair_key", "limit_key").first()
    return keys or (None, None)


def _lowest_id_at(moment: datetime) -> UUID:
    """A job's id is a UUIDv7: 48 bits of Unix time in milliseconds, and then 80 other bits."""
    return UUID(int=int(moment.timestamp() * 1000) << 80)
