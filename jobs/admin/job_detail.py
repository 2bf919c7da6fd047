"""The page of one job."""

from datetime import datetime
from functools import partial
from typing import Any
from uuid import UUID

from django.contrib.admin.models import LogEntry
from django.http import Http404, HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils.translation import gettext as _

from jobs.admin.enqueue.admin_tasks import find_admin_task
from jobs.admin.failure_groups import query_for_same_cause
from jobs.admin.kept_logs import KeptLogs
from jobs.admin.presenters import JobPresenter, Viewer
from jobs.admin.queries.steps import StepPage
from jobs.admin.related_jobs import read_related_jobs
from jobs.admin.timeline import Timeline
from jobs.conf.options import current_options
from jobs.definition import registry
from jobs.models import Attempt, Job, Pause, TaskPause, Worker
from jobs.reports.clock import database_now, seconds_between
from jobs.reports.limits import read_usage
from jobs.reports.sql import without_jit
from jobs.reports.suspension import read_wait
from jobs.reports.wait_reasons import find_wait_reason
from jobs.store.states import State

MAX_LOG_ENTRIES = 20
ATTEMPTS_PER_PAGE = 50
LAST_LINES_WITHIN = 2.0  # Seconds after a job has finished.


def get_job_or_404(job_id: str) -> Job:
    try:
        return Job.objects.get(id=UUID(job_id))
    except (ValueError, Job.DoesNotExist):
        text = _("There is no job with this id. Finished jobs are deleted after a while.")
        raise Http404(text) from None


def show_job(request: HttpRequest, job_id: str) -> HttpResponse:
    with without_jit():
        context = _context(request, get_job_or_404(job_id))
    return TemplateResponse(request, "admin/jobs/job_detail.html", context)


def _context(request: HttpRequest, job: Job) -> dict[str, Any]:
    viewer, before = Viewer(request), _number_in(request, "before")
    # These two are read first, so that the mask knows every step whose secret they can repeat.
    attempts, logs = _read_attempts(job, before), KeptLogs(job, _number_in(request, "log"))
    presenter = viewer.present(job)
    log_entries = LogEntry.objects.filter(
        content_type__app_label="jobs", content_type__model="job", object_id=str(job.id)
    ).select_related("user")
    next_label = _("Wakes") if presenter.suspended_in else _("Next attempt")
    times = [
        (_("Created"), job.created_at),
        (next_label, job.run_at if presenter.runs_later else None),
        (_("Started"), job.started_at),
        (_("Expires"), job.expires_at if not job.finished_at and not job.blocked else None),
        (_("Finished"), job.finished_at),
    ]
    task_pause = TaskPause.objects.filter(paths__contains=[job.task]).first()
    pause = task_pause or Pause.objects.filter(queue=job.queue).first()
    usage, now = read_usage(job), database_now()
    wait = read_wait(job, now)
    steps = StepPage(job, _number_in(request, "steps"), _number_in(request, "value", digits=18))
    return {
        "title": job.task,
        "now": now,
        "job": job,
        "presenter": presenter,
        "refreshes": _may_change(job, now),
        "times": [(label, moment) for label, moment in times if moment],
        "masked": not viewer.sees_secrets,
        "unknown_task": registry.find(job.task) is None,
        "has_form": find_admin_task(job.task) is not None,
        "same_cause_query": partial(query_for_same_cause, job),  # Called only if there is an error.
        "task_is_paused": bool(task_pause),
        "pause": pause,
        "usage": usage,
        "wait_reason": find_wait_reason(job, pause, usage, now),
        "worker": job.state == State.RUNNING and Worker.objects.filter(id=job.worker or "").first(),
        "wait": wait,
        "wait_name": presenter.mask.text(job.step_name or ""),
        "timeline": Timeline(presenter, steps, wait, now),
        "related": read_related_jobs(job, viewer),
        "log_entries": log_entries.order_by("-action_time")[:MAX_LOG_ENTRIES],
        "logs": logs,
        "log_rows": logs.rows(presenter, is_masked=not viewer.sees_secrets),
        **_attempts(presenter, attempts, is_later_page=bool(before)),
    }


def _may_change(job: Job, now: datetime) -> bool:
    """A job's last log lines are written a moment after its outcome."""
    if job.finished_at is None:
        return True
    keeps_logs = current_options().keep_logs is not None
    return keeps_logs and seconds_between(job.finished_at, now) < LAST_LINES_WITHIN


def _read_attempts(job: Job, before: int | None) -> list[Attempt]:
    """One page of the job's attempts, newest first, from below the attempt numbered `before`."""
    stored = Attempt.objects.filter(job=job).order_by("-number")
    if before:
        stored = stored.filter(number__lt=before)
    return list(stored[: ATTEMPTS_PER_PAGE + 1])  # One more shows whether a page follows.


def _attempts(presenter: JobPresenter, rows: list[Attempt], is_later_page: bool) -> dict[str, Any]:
    job = presenter.job
    attempts = [
        {
            "number": attempt.number,
            "ending": attempt.ending,
            "label": attempt.get_ending_display(),
            "worker": attempt.worker,
            "started_at": attempt.started_at,
            "finished_at": attempt.finished_at,
            "error_type": attempt.error_type,
            "error": presenter.message(attempt.error_message),
            "traceback": presenter.message(attempt.traceback),
            "step_name": presenter.mask.text(attempt.step_name or ""),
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


def _number_in(request: HttpRequest, parameter: str, digits: int = 9) -> int | None:
    """Anything but a number that fits its column counts as none, and so gives the usual page."""
    text = request.GET.get(parameter, "")
    return int(text) or None if text.isdecimal() and len(text) <= digits else None
