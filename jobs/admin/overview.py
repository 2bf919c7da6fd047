"""The context of the overview page. The tag `jobs_overview` renders it."""

from collections import defaultdict
from typing import Any

from django.http import HttpRequest
from django.utils.http import urlencode

from jobs.admin.charts import PERIOD_LABELS, draw_charts
from jobs.admin.permissions import can_act
from jobs.admin.presenters import JobPresenter, Viewer
from jobs.admin.queries.selection import NOT_RECORDED
from jobs.masking import Mask, NoMask
from jobs.models import Attempt, Job
from jobs.reports.failures import FailureGroup
from jobs.reports.schedules import ScheduleReport
from jobs.reports.status import Status
from jobs.store.states import State
from jobs.worker.leader.passes import PASSES

MAX_RUNNING_JOBS = 100  # For all workers together.
MAX_TRACEBACK_LINES = 30
PASS_DESCRIPTIONS = {each.name: each.description for each in PASSES}


def overview_context(request: HttpRequest) -> dict[str, Any]:
    status, viewer = Status(), Viewer(request)
    period = request.GET.get("range", "")
    period = period if period in PERIOD_LABELS else "hour"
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
        "failures": _failures_by_state(status, viewer),
        "passes": [
            (row, PASS_DESCRIPTIONS.get(row.name, ""), mask.text(row.error))
            for row in status.passes
        ],
        "schedules": _schedules_with_their_jobs(status, viewer),
        **_workers_with_their_jobs(status, viewer),
    }


def _schedules_with_their_jobs(
    status: Status, viewer: Viewer
) -> list[tuple[ScheduleReport, JobPresenter | None]]:
    jobs = [schedule.latest_job for schedule in status.schedules if schedule.latest_job]
    presenters: dict[Job | None, JobPresenter] = {p.job: p for p in viewer.present_all(jobs)}
    return [(schedule, presenters.get(schedule.latest_job)) for schedule in status.schedules]


def _failures_by_state(status: Status, viewer: Viewer) -> dict[str, list[dict[str, Any]]]:
    """Each group of failures, with its sample job and that job's latest traceback."""
    ids = [group.sample_id for group in status.failures]
    attempts = Attempt.objects.filter(job__in=ids).order_by("job_id", "-number")
    tracebacks = dict(attempts.distinct("job_id").values_list("job_id", "traceback"))
    # The masks are made last, so that they know every step whose secret a traceback can repeat.
    samples = viewer.present_by_id(ids)
    by_state: dict[str, list[dict[str, Any]]] = {}
    for group in status.failures:
        sample = samples.get(group.sample_id)  # It may have been deleted since it was chosen.
        traceback = _last_lines(sample.message(tracebacks.get(sample.job.id))) if sample else ""
        is_paused = any(group.task in pause.paths for pause in status.task_pauses)
        by_state.setdefault(group.state, []).append(
            {
                "group": group,
                "sample": sample,
                "traceback": traceback,
                "query": _list_query(group),
                "is_paused": is_paused,
            }
        )
    return by_state


def _last_lines(traceback: str) -> str:
    lines = traceback.splitlines()
    if len(lines) > MAX_TRACEBACK_LINES:
        lines = ["…", *lines[-MAX_TRACEBACK_LINES:]]
    return "\n".join(lines)


def _list_query(group: FailureGroup) -> str:
    """The query string that selects exactly this group's jobs, for the list or a bulk action."""
    return urlencode(
        {
            "state": group.state,
            "task": group.task,
            "error": group.error_type or NOT_RECORDED,
            "place": group.error_place or NOT_RECORDED,
        }
    )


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
