"""Reads one page of a job's steps. Values that will not be shown stay in the database."""

from typing import Any

from django.db.models import Case, Count, F, Func, IntegerField, Q, QuerySet, When
from django.db.models.lookups import LessThanOrEqual

from jobs.models import Dependency, Job, Step
from jobs.reports.sql import fetch_all
from jobs.store.states import StepKind

STEPS_PER_PAGE = 50
MAX_INLINE_BYTES = 2000  # A larger value is shown only when the user asks for it.
EARLY_EVENTS_LISTED, EARLY_EVENTS_COUNTED = 10, 1000

# A job may have any number of sent events, and naming the other kinds lets the index skip them.
_OWN_KINDS = [kind.value for kind in StepKind if kind != StepKind.SENT]

_PAGE = """
    -- MATERIALIZED keeps the planner from walking the primary key through all jobs' steps.
    WITH own AS MATERIALIZED (
        SELECT id FROM jobs_step WHERE job_id = %(job)s AND kind = ANY(%(kinds)s::text[])
    ),
    -- The page ends at the step that was asked for, or else at the latest.
    page AS (SELECT count(*), least(count(*), %(last)s::int) AS last FROM own)
    SELECT count, last, ARRAY(
        SELECT id FROM own ORDER BY id
        OFFSET greatest(last - %(size)s, 0) LIMIT least(last, %(size)s)
    )
    FROM page
"""

_EARLY_EVENTS = f"""
    SELECT id FROM jobs_step AS sent
    WHERE job_id = %(job)s AND kind = '{StepKind.SENT}' AND (
        SELECT id FROM jobs_step
        WHERE job_id = sent.job_id AND kind = '{StepKind.EVENT}' AND name = sent.name
    ) IS NULL
    ORDER BY name LIMIT %(counted)s
"""


class StepPage:
    """Some consecutive steps of a job, and what belongs to them.

    Each row has `size`, the bytes of its value, and `text`, the value itself if it is to be shown.
    """

    def __init__(self, job: Job, last: int | None, opened_id: int | None) -> None:
        self._opened_id = opened_id
        parameters = {"job": job.id, "kinds": _OWN_KINDS, "last": last, "size": STEPS_PER_PAGE}
        [(self.count, self.last, ids)] = fetch_all(_PAGE, parameters)
        self.steps = self._read(Q(id__in=ids), order="id")
        self.first = self.last - len(ids) + 1

        names = [step.name for step in self.steps if step.kind == StepKind.EVENT]
        sent = self._read(Q(job=job, kind=StepKind.SENT, name__in=names))
        self.events = {event.name: event for event in sent}

        waits = [step.id for step in self.steps if step.kind == StepKind.JOBS]
        awaited = Dependency.objects.filter(job=job, step__in=waits)
        self.job_counts = dict(awaited.values_list("step_id").annotate(count=Count("*")))

        # These have been sent, but the job has not yet begun to wait for them.
        early = fetch_all(_EARLY_EVENTS, {"job": job.id, "counted": EARLY_EVENTS_COUNTED})
        self.early_events = self._read(Q(id__in=[id for (id,) in early[:EARLY_EVENTS_LISTED]]))
        self.early_count = len(early)

    def _read(self, condition: Q, order: str = "name") -> list[Any]:
        size = Func("value", function="octet_length", output_field=IntegerField())
        is_wanted = Q(LessThanOrEqual(size, MAX_INLINE_BYTES)) | Q(id=self._opened_id or 0)
        text = Case(When(is_wanted & ~Q(kind=StepKind.JOBS), then=F("value")))
        rows: QuerySet[Any] = Step.objects.filter(condition).defer("value")
        return list(rows.annotate(size=size, text=text).order_by(order))
