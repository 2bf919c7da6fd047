"""The steps on a job's page. The template parts/timeline.html has the sentences."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from jobs.admin.call_presenter import format_json
from jobs.admin.presenters import JobPresenter
from jobs.admin.queries.steps import EARLY_EVENTS_COUNTED, STEPS_PER_PAGE, StepPage
from jobs.models import Step
from jobs.reports.clock import seconds_between
from jobs.reports.suspension import Wait, is_due
from jobs.store.payload import decode
from jobs.store.states import State, StepKind


@dataclass(frozen=True)
class Entry:
    """One line of the timeline, with its name and its value masked."""

    kind: str
    name: str
    status: str  # "done", "waiting", "timed out", "failed", or "open" if the job left it unended.
    id: int | None = None  # A step that has raised has no row, and so no id and no times.
    number: int | None = None
    started_at: datetime | None = None
    seconds: float | None = None
    due_at: datetime | None = None
    job_count: int = 0
    value_id: int | None = None  # The row that has the value. For a wait, that is its event's.
    size: int = 0
    value: str | None = None  # It is None for a large value that the user has not asked for.


class Timeline:
    """One page of a job's steps, as one viewer may see it."""

    def __init__(
        self, presenter: JobPresenter, page: StepPage, wait: Wait | None, now: datetime
    ) -> None:
        self.page = page
        self._job, self._wait, self._now = presenter.job, wait, now
        rows = [*page.steps, *page.events.values(), *page.early_events]
        self._values = {row.id: decode(row.text) for row in rows if row.text is not None}
        shown = [(row.name, self._values[row.id]) for row in rows if row.id in self._values]
        self._mask = presenter.mask_for(shown)
        self.entries = [self._entry(step, n) for n, step in enumerate(page.steps, page.first)]
        self._mark_failed_step()
        self.early_events = [self._early_event(event) for event in page.early_events]

    @property
    def early_count_is_partial(self) -> bool:
        return self.page.early_count == EARLY_EVENTS_COUNTED

    def links(self) -> dict[str, int]:
        """For each of the other pages that is linked, the number of its last step."""
        page, links = self.page, dict[str, int]()
        if page.first > 1:
            links |= {"first": STEPS_PER_PAGE, "earlier": page.first - 1}
        if page.last < page.count:
            links["later"] = page.last + STEPS_PER_PAGE
        return links

    def _entry(self, step: Step, number: int) -> Entry:
        status, ended_at = self._ending(step)
        entry = Entry(
            step.kind,
            self._mask.text(step.name),
            status,
            id=step.id,
            number=number,
            started_at=step.started_at,
            seconds=max(seconds_between(step.started_at, ended_at), 0) if ended_at else None,
            due_at=step.due_at,
            job_count=self.page.job_counts.get(step.id, 0),
        )
        return self._with_value(entry, step if step.kind == StepKind.STEP else self._event_of(step))

    def _early_event(self, event: Step) -> Entry:
        entry = Entry(event.kind, self._mask.text(event.name), "done", started_at=event.started_at)
        return self._with_value(entry, event)

    def _event_of(self, step: Step) -> Any:
        return self.page.events.get(step.name) if step.kind == StepKind.EVENT else None

    def _ending(self, step: Step) -> tuple[str, datetime | None]:
        event = self._event_of(step)
        if event and event.size is not None:
            return "done", event.finished_at
        if step.finished_at:
            return "done", step.finished_at
        if event or is_due(step, self._now):
            return "done" if step.kind == StepKind.SLEEP else "timed out", step.due_at
        return "waiting" if self._wait and self._wait.step.id == step.id else "open", None

    def _with_value(self, entry: Entry, row: Any) -> Entry:
        if row is None or row.size is None or row.text == "null":
            return entry
        entry = replace(entry, value_id=row.id, size=row.size)
        if row.text is None:
            return entry
        return replace(entry, value=format_json(self._mask.value(self._values[row.id], row.name)))

    def _mark_failed_step(self) -> None:
        """In any other state, the job's `step_name` is that of a wait, or is out of date."""
        job = self._job
        if job.state not in (State.RETRYABLE, State.FAILED) or not job.step_name:
            return
        for index, step in enumerate(self.page.steps):
            if (step.kind, step.name) == (job.step_kind, job.step_name):
                self.entries[index] = replace(self.entries[index], status="failed")
                return
        if self.page.last == self.page.count:
            name = self._mask.text(job.step_name)
            self.entries.append(Entry(job.step_kind or StepKind.STEP, name, "failed"))
