"""All the reports in one object, for the overview, `manage.py jobs` and the metrics."""

from functools import cached_property

from django.utils.translation import ngettext

from jobs.models import Pass, TaskPause
from jobs.reports.clock import database_now
from jobs.reports.failures import FailureGroup, read_failure_groups
from jobs.reports.formatting import format_number
from jobs.reports.paused_tasks import PausedTask, read_paused_tasks
from jobs.reports.problems import (
    Problem,
    database_problems,
    maintenance_problems,
    paused_task_problems,
    queue_problems,
    schedule_problems,
    worker_problems,
    workflow_problems,
)
from jobs.reports.queues import QueueReport, read_queues
from jobs.reports.schedules import (
    BrokenSchedules,
    ScheduleReport,
    read_broken_schedules,
    read_schedules,
)
from jobs.reports.sql import without_jit
from jobs.reports.workers import WorkerReport, read_workers
from jobs.reports.workflows import StalledWorkflow, read_stalled_workflows

MAX_LISTED = 10  # Groups of failures in each state, and stalled workflows.


class Status:
    """The state of the queue, for one request or command.

    Each report is read when it is first used, and then kept. So a caller pays only for what it
    shows, and needs a new `Status` to see newer data.
    """

    def __init__(self) -> None:
        self.now = database_now()

    @cached_property
    def workers(self) -> list[WorkerReport]:
        return read_workers()

    @cached_property
    def queues(self) -> list[QueueReport]:
        with without_jit():
            return read_queues(self.workers, self.now, has_paused_tasks=bool(self.task_pauses))

    @cached_property
    def task_pauses(self) -> list[TaskPause]:
        return list(TaskPause.objects.order_by("task"))

    @cached_property
    def paused_tasks(self) -> list[PausedTask]:
        return read_paused_tasks(self.task_pauses, self.queues)

    @cached_property
    def failures(self) -> list[FailureGroup]:
        return read_failure_groups(MAX_LISTED)

    @cached_property
    def stalled_workflows(self) -> list[StalledWorkflow]:
        with without_jit():
            return read_stalled_workflows(MAX_LISTED)

    @cached_property
    def passes(self) -> list[Pass]:
        return list(Pass.objects.order_by("name"))

    @cached_property
    def schedules(self) -> list[ScheduleReport]:
        return read_schedules()

    @cached_property
    def broken_schedules(self) -> BrokenSchedules:
        return read_broken_schedules()

    @cached_property
    def problems(self) -> list[Problem]:
        """Every problem, with the critical ones first."""
        problems = [
            *worker_problems(self.workers),
            *queue_problems(self.queues),
            *paused_task_problems(self.paused_tasks),
            *schedule_problems(self.broken_schedules),
            *maintenance_problems(self.passes, self.leader, self.now),
            *workflow_problems(self.stalled_workflows),
            *database_problems(),
        ]
        return sorted(problems, key=lambda problem: not problem.critical)

    @property
    def critical_problems(self) -> list[Problem]:
        """There is no leader, due jobs have no live worker, or a worker's fault holds up jobs.

        This reads only the workers and the queues, so that the admin's front page stays quick.
        """
        problems = [*worker_problems(self.workers), *queue_problems(self.queues)]
        return [problem for problem in problems if problem.critical]

    @property
    def healthy(self) -> bool:
        return not self.critical_problems

    @property
    def healthy_summary(self) -> str:
        """What to say after "All is well:" or "OK:" when the queue is healthy."""
        count = sum(worker.condition == "live" for worker in self.workers)
        text = ngettext(
            "%(count)s worker is running, and every due job has a worker for its queue.",
            "%(count)s workers are running, and every due job has a worker for its queue.",
            count,
        )
        is_unserved = any(queue.backlog and not queue.live_workers for queue in self.queues)
        if is_unserved or any(task.waiting for task in self.paused_tasks):
            # Those jobs wait for a limit or are paused, which is only a warning.
            text = ngettext(
                "%(count)s worker is running, and every job that could start has a worker.",
                "%(count)s workers are running, and every job that could start has a worker.",
                count,
            )
        return text % {"count": format_number(count)}

    @property
    def leader(self) -> WorkerReport | None:
        return next((worker for worker in self.workers if worker.is_leader), None)
