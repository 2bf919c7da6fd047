"""Whether a job sleeps or waits in one of its steps, and how far that wait has come."""

from dataclasses import dataclass
from datetime import datetime

from jobs.models import Dependency, Job, Step
from jobs.reports.clock import seconds_between
from jobs.reports.workflows import StalledJob, find_stalled_job
from jobs.store.states import State, StepKind

SUSPENSION_COLUMNS = ("state", "blocked", "step_kind")  # All that `suspended_in` reads.


def suspended_in(job: Job) -> StepKind | None:
    """The kind of wait that the job is in. Its `step_kind` alone may be that of an earlier one."""
    if job.state == State.SCHEDULED and job.step_kind == StepKind.SLEEP:
        return StepKind.SLEEP
    if job.state == State.WAITING and job.blocked and job.step_kind:
        return StepKind(job.step_kind)
    return None


@dataclass(frozen=True)
class Wait:
    """The sleep or the wait that a job is in now."""

    step: Step  # Its value is deferred, since that of a wait for jobs can be megabytes.
    is_over: bool  # The job has only to be made available.
    jobs_left: int = 0
    stalled: StalledJob | None = None

    @property
    def takes_event(self) -> bool:
        return self.step.kind == StepKind.EVENT and not self.is_over


def read_wait(job: Job, now: datetime) -> Wait | None:
    if not (kind := suspended_in(job)):
        return None
    steps = Step.objects.filter(job=job, name=job.step_name or "").defer("value")
    # Left to itself, `first` orders by id, and the planner then walks through all jobs' steps.
    if not (step := steps.filter(kind=kind).order_by("name").first()):
        return None  # The job has just been deleted.
    if kind == StepKind.JOBS:
        left = Dependency.objects.filter(job=job, met=False).count()
        return Wait(step, not left, left, find_stalled_job(job.id) if left else None)
    has_come = kind == StepKind.EVENT and steps.filter(kind=StepKind.SENT).exists()
    return Wait(step, has_come or is_due(step, now))


def is_due(step: Step, now: datetime) -> bool:
    """Whether a sleep has ended, or a wait for an event has reached its timeout."""
    return step.due_at is not None and seconds_between(step.due_at, now) >= 0
