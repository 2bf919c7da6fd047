"""The page of one job."""

from typing import Any
from uuid import UUID

from django.contrib.admin.models import LogEntry
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils.translation import gettext as _

from jobs.admin.presenters import JobPresenter, Viewer
from jobs.admin.wait_reasons import find_wait_reason
from jobs.definition import registry
from jobs.models import Attempt, Dependency, Job, Pause, TaskPause, Worker
from jobs.reports.clock import database_now
from jobs.reports.limits import read_usage
from jobs.store.states import State

MAX_RELATED_JOBS = 20  # Upstream jobs, and again dependent jobs. A link leads to the rest.
MAX_LOG_ENTRIES = 20
ATTEMPTS_PER_PAGE = 50


def get_job_or_404(job_id: str) -> Job:
    try:
        return Job.objects.get(id=UUID(job_id))
    except (ValueError, Job.DoesNotExist):
        text = _("There is no job with this id. Finished jobs are deleted after a while.")
        raise Http404(text) from None


def show_job(request: HttpRequest, job_id: str) -> HttpResponse:
    job = get_job_or_404(job_id)
    viewer = Viewer(request)
    presenter = viewer.present(job)
    log_entries = LogEntry.objects.filter(
        content_type__app_label="jobs", content_type__model="job", object_id=str(job.id)
    ).select_related("user")
    times = [
        (_("Created"), job.created_at),
        (_("Next attempt"), job.run_at if presenter.runs_later else None),
        (_("Started"), job.started_at),
        (_("Expires"), job.expires_at if not job.finished_at and not job.blocked else None),
        (_("Finished"), job.finished_at),
    ]
    task_pause = TaskPause.objects.filter(paths__contains=[job.task]).first()
    pause = task_pause or Pause.objects.filter(queue=job.queue).first()
    usage, now = read_usage(job), database_now()
    context = {
        "title": job.task,
        "now": now,
        "job": job,
        "presenter": presenter,
        "times": [(label, moment) for label, moment in times if moment],
        "masked": not viewer.sees_secrets,
        "unknown_task": registry.find(job.task) is None,
        "task_is_paused": bool(task_pause),
        "pause": pause,
        "usage": usage,
        "wait_reason": find_wait_reason(job, pause, usage, now),
        "worker": job.state == State.RUNNING and Worker.objects.filter(id=job.worker or "").first(),
        "upstream": _related_jobs(viewer, Dependency.objects.filter(job=job), "upstream_id"),
        "dependents": _related_jobs(viewer, Dependency.objects.filter(upstream=job), "job_id"),
        "log_entries": log_entries.order_by("-action_time")[:MAX_LOG_ENTRIES],
        **_attempts(presenter, request.GET.get("before", "")),
    }
    return TemplateResponse(request, "admin/jobs/job_detail.html", context)


def _attempts(presenter: JobPresenter, before: str) -> dict[str, Any]:
    """One page of the job's attempts, newest first, from below the attempt numbered `before`."""
    job = presenter.job
    stored = Attempt.objects.filter(job=job).order_by("-number")
    # Anything but a number that fits the integer column gives the first page.
    is_later_page = before.isdecimal() and len(before) < 10
    if is_later_page:
        stored = stored.filter(number__lt=int(before))
    rows = list(stored[: ATTEMPTS_PER_PAGE + 1])  # One more shows whether a page follows.
    attempts = [
        {
            "number": attempt.number,
            "ending": attempt.ending,
            "label": attempt.get_ending_display(),
            "worker": attempt.worker,
            "started_at": attempt.started_at,
            "finished_at": attempt.finished_at,
            "error_type": attempt.error_type,
            "error": presenter.mask.text(attempt.error_message),
            "traceback": presenter.mask.text(attempt.traceback),
        }
        for attempt in rows[:ATTEMPTS_PER_PAGE]
    ]
    # An attempt that is running or has completed has no row of its own. The job's row describes it.
    if job.state in (State.RUNNING, State.COMPLETED) and not is_later_page:
        latest = {
            "number": job.attempt,
            "ending": job.state,
            "label": job.get_state_display(),
            "worker": job.worker,
            "started_at": job.attempted_at,
            "finished_at": job.finished_at,
        }
        attempts.insert(0, latest)
    next_before = attempts[-1]["number"] if len(rows) > ATTEMPTS_PER_PAGE else None
    return {"attempts": attempts, "earlier_attempts_before": next_before}


def _related_jobs(
    viewer: Viewer, dependencies: QuerySet[Dependency], id_column: str
) -> dict[str, Any]:
    """The jobs that `id_column` of these dependencies names, with the unmet dependencies first."""
    ordered = dependencies.order_by("met", "id")
    listed = list(ordered.values_list(id_column, "always")[:MAX_RELATED_JOBS])
    presenters = viewer.present_by_id(job_id for job_id, _always in listed)
    return {
        "rows": [(job_id, presenters.get(job_id), always) for job_id, always in listed],
        "count": dependencies.count() if len(listed) == MAX_RELATED_JOBS else len(listed),
        "unmet": dependencies.filter(met=False).count() if listed else 0,
    }
