"""The context of the overview page. The tag `jobs_overview` renders it."""

from collections import defaultdict
from typing import Any

from django.http import HttpRequest

from jobs.admin.charts import PERIOD_LABELS, chosen_period, draw_charts
from jobs.admin.failure_groups import failures_by_state
from jobs.admin.permissions import can_act
from jobs.admin.presenters import JobPresenter, Viewer
from jobs.masking import Mask, NoMask
from jobs.models import Job
from jobs.reports.schedules import ScheduleReport
from jobs.reports.status import Status
from jobs.reports.task_loads import TaskLoad, read_task_loads
from jobs.store.states import State
from jobs.worker.leader.passes import PASSES

MAX_RUNNING_JOBS = 100  # For all workers together.
MAX_TASKS_OF_EACH_KIND = 5
PASS_DESCRIPTIONS = {each.name: each.description for each in PASSES}


def overview_context(request: HttpRequest) -> dict[str, Any]:
    status, viewer = Status(), Viewer(request)
    period = chosen_period(request)
    mask = NoMask() if viewer.sees_secrets else Mask()
    jobs_in_state = {group.state: group.jobs_in_state for group in status.failures}
    counts = [count for queue in status.queues for count in queue.counts.values()]
    return {
        "status": status,
        "now": status.now,
        "can_act": can_act(request),
        "states": State.choices,
        "failed_count": jobs_in_state.get(State.FAILED, 0),
        "retrying_count": jobs_in_state.get(State.RETRYABLE, 0),
        "has_estimates": any(not count.exact for count in counts),
        "periods": PERIOD_LABELS,
        "period": period,
        "charts": draw_charts(period, status.now),
        **_notable_tasks(read_task_loads("hour", status.now)),
        "failures": failures_by_state(status.failures, status.task_pauses, viewer),
        "passes": [
            (row, PASS_DESCRIPTIONS.get(row.name, ""), mask.text(row.error))
            for row in status.passes
        ],
        "schedules": _schedules_with_their_jobs(status, viewer),
        **_workers_with_their_jobs(status, viewer),
    }


def _notable_tasks(loads: list[TaskLoad]) -> dict[str, Any]:
    """The tasks that have slowed down most, had most slots lately, or have most now."""
    slow = [load for load in loads if load.slowdown]
    slow.sort(key=lambda load: -load.slowdown.factor if load.slowdown else 0)
    running = sorted((load for load in loads if load.running), key=lambda load: -load.running)
    busy = [load for load in loads if load.slot_share]
    kinds = slow, busy, running
    listed = {load.task: load for kind in kinds for load in kind[:MAX_TASKS_OF_EACH_KIND]}
    return {
        "task_loads": list(listed.values()),
        "unlisted_slow_tasks": sum(load.task not in listed for load in slow),
    }


def _schedules_with_their_jobs(
    status: Status, viewer: Viewer
) -> list[tuple[ScheduleReport, JobPresenter | None]]:
    jobs = [schedule.latest_job for schedule in status.schedules if schedule.latest_job]
    presenters: dict[Job | None, JobPresenter] = {p.job: p for p in viewer.present_all(jobs)}
    return [(schedule, presenters.get(schedule.latest_job)) for schedule in status.schedules]


def _workers_with_their_jobs(status: Status, viewer: Viewer) -> dict[str, Any]:
    """The jobs that have run longest, each under its worker. An orphan's worker has no row."""
    running = Job.objects.filter(state=State.RUNNING).order_by("attempted_at", "id")
    by_worker: dict[str | None, list[JobPresenter]] = defaultdict(list)
    for presenter in viewer.present_rows(running[:MAX_RUNNING_JOBS]):
        by_worker[presenter.job.worker].append(presenter)
    workers = []
    for worker in status.workers:
        listed = by_worker.pop(worker.row.id, [])
        # The count comes from an earlier query, so more jobs may be listed than were counted.
        unlisted = max(worker.running_jobs - len(listed), 0)
        workers.append((worker, listed, unlisted))
    orphans = [presenter for listed in by_worker.values() for presenter in listed]
    return {"workers": workers, "orphans": orphans}
