"""The recurring tasks in the code with their runs, and the stored schedules that are broken."""

from dataclasses import dataclass

from django.utils.translation import gettext as _

from jobs.definition import registry
from jobs.definition.recurrence import Every
from jobs.models import Job, Schedule, StoredSchedule
from jobs.reports.formatting import format_duration
from jobs.reports.suspension import suspended_in

BROKEN_NAMED = 3


@dataclass(frozen=True)
class ScheduleReport:
    """One recurring task, and its latest run."""

    task: str
    recurrence: str  # Such as "every 1 h", or a cron expression.
    row: Schedule | None  # None until a leader has seen the task. `last_at` is the latest start.
    latest_job: Job | None  # None before the first run, and once the cleaner has deleted the job.

    @property
    def is_held_up(self) -> bool:
        """Its job sleeps or waits in a step, and stands for every tick until it has finished."""
        return bool(self.latest_job and suspended_in(self.latest_job))


@dataclass(frozen=True)
class BrokenSchedules:
    """The stored schedules whose tick cannot be enqueued. Their errors may hold secrets."""

    count: int
    first_names: list[str]


def read_broken_schedules() -> BrokenSchedules:
    broken = StoredSchedule.objects.filter(error__isnull=False)
    names = list(broken.order_by("name").values_list("name", flat=True)[:BROKEN_NAMED])
    return BrokenSchedules(broken.count() if len(names) == BROKEN_NAMED else len(names), names)


def read_schedules() -> list[ScheduleReport]:
    tasks = registry.recurring_tasks()
    rows = Schedule.objects.in_bulk([p for task in tasks.values() for p in registry.paths_of(task)])
    jobs = Job.objects.in_bulk([row.job_id for row in rows.values() if row.job_id])
    reports = []
    for path, task in sorted(tasks.items()):
        row = rows.get(registry.newest_path_among(task, rows))
        job = jobs.get(row.job_id) if row else None
        # The leader copies a start to the schedule's row only at its next pass.
        if row and job and job.attempted_at:
            row.last_at = max(job.attempted_at, row.last_at or job.attempted_at)
        recurrence = describe_recurrence(registry.options_of(task).recurrence)
        reports.append(ScheduleReport(path, recurrence, row, job))
    return reports


def describe_recurrence(recurrence: object) -> str:
    if isinstance(recurrence, Every):
        duration = format_duration(recurrence.period.total_seconds(), all_units=True)
        return _("every %(duration)s") % {"duration": duration}
    return str(recurrence)
