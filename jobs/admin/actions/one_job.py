"""The buttons that retry or cancel one job. They ask for no confirmation."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext as _

from jobs import control
from jobs.admin.actions.answers import say_done
from jobs.admin.actions.audit_log import log_action
from jobs.admin.actions.post_data import posted_action, return_url
from jobs.admin.job_detail import get_job_or_404
from jobs.models import Dependency, Job
from jobs.reports.clock import database_now
from jobs.reports.obstacles import Obstacles, describe_counts
from jobs.reports.suspension import read_wait, suspended_in
from jobs.store import awaited_jobs
from jobs.store.connection import CallerConnection
from jobs.store.states import State, StepKind


def act_on_job(request: HttpRequest, job_id: str) -> HttpResponse:
    action, job = posted_action(request, "retry", "cancel"), get_job_or_404(job_id)
    if action == "cancel":
        _cancel(request, job)
    elif request.POST.get("sleep") or suspended_in(job) == StepKind.SLEEP:
        _end_sleep(request, job)
    else:
        _retry(request, job)
    return HttpResponseRedirect(return_url(request))


def _end_sleep(request: HttpRequest, job: Job) -> None:
    """The field `sleep` says which sleep the page showed, if any.

    A second click must not end a sleep that the job has begun since the first.
    """
    wait = read_wait(job, database_now())
    sleep_id = str(wait.step.id) if wait and wait.step.kind == StepKind.SLEEP else None
    if sleep_id and request.POST.get("sleep", sleep_id) == sleep_id and control.retry(job.id):
        _log(request, job, "Ended its sleep.")
        say_done(request, _("The job's sleep was ended."), Obstacles().of_job_with_id(job.id))
    else:
        text = _("Nothing was changed, because the job has moved on since the page was loaded.")
        messages.warning(request, text)


def _retry(request: HttpRequest, job: Job) -> None:
    retries_others = awaited_jobs.to_retry_with(CallerConnection(), [str(job.id)])
    # Unlike `retry`, this leaves the job alone if it has gone to sleep just now.
    if not control.retry_many([job.id]):
        _report_no_change(request, job)
        return
    _log(request, job, "Retried.")
    if retries_others:
        text = _(
            "The awaited jobs that did not complete were retried, and this job waits for them."
        )
        say_done(request, text, describe_counts(Obstacles().count(retries_others)))
    elif job.blocked and job.step_kind:
        messages.success(request, _("The job goes back to its wait."))
    else:
        done, if_clear = _what_follows(job)
        say_done(request, done, Obstacles().of_job_with_id(job.id), if_clear=if_clear)


def _what_follows(job: Job) -> tuple[str, str]:
    """What is true of a retried job in any case, and what may be said if it can start."""
    if job.step_kind == StepKind.SLEEP:
        return _("The job goes back to its sleep, unless that is over."), ""
    if job.steps.exclude(kind=StepKind.SENT).exists():
        return _("When the job starts, it goes on after its last recorded step."), ""
    done = _("The job was retried.") if job.finished_at else _("The job is due now.")
    if job.started_at:
        return done, _("The job will run again as soon as a slot is free.")
    return done, _("The job will run as soon as a slot is free.")


def _cancel(request: HttpRequest, job: Job) -> None:
    children = Dependency.objects.filter(job=job, is_child=True, upstream__finished_at=None)
    has_children = children.exists()
    if not control.cancel(job.id):
        _report_no_change(request, job)
        return
    # A worker may start or finish the job at any moment, so its state is read again. If it was
    # running either before or after the cancel, it was told to stop.
    entry, text = "Cancelled.", _("The job was cancelled.")
    if State.RUNNING in (_state_now(job), job.state):
        entry = "Stopped."
        text = _("The job was told to stop. It shows as “stopping” until it has stopped.")
        if job.result is not None:
            text = _("The job was told to stop, but it will complete: its work has committed.")
    if has_children:
        text += " " + _("Its unfinished children were cancelled too, or told to stop.")
    _log(request, job, entry)
    messages.success(request, text)


def _state_now(job: Job) -> str:
    return Job.objects.filter(id=job.id).values_list("state", flat=True).first() or job.state


def _log(request: HttpRequest, job: Job, entry: str) -> None:
    log_action(request, Job, entry, (job.id, str(job)))


def _report_no_change(request: HttpRequest, job: Job) -> None:
    text = _("Nothing was changed, because the job's state is “%(state)s”.")
    messages.warning(request, text % {"state": State(_state_now(job)).label})
