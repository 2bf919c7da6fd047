"""The buttons that act on one job, queue, task or schedule. They ask for no confirmation."""

from django.contrib import messages
from django.core.exceptions import BadRequest
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext as _

from jobs import control
from jobs.admin.actions.audit_log import log_action
from jobs.admin.actions.post_data import posted_action, return_url
from jobs.admin.job_detail import get_job_or_404
from jobs.definition import registry
from jobs.models import Job, Pause, Schedule, StoredSchedule, TaskPause
from jobs.store.states import State


def act_on_job(request: HttpRequest, job_id: str) -> HttpResponse:
    retrying = posted_action(request, "retry", "cancel") == "retry"
    job = get_job_or_404(job_id)
    changed = (control.retry if retrying else control.cancel)(str(job.id))
    # A worker may start or finish the job at any moment, so its state is read again. If it was
    # running either before or after the cancel, it was told to stop.
    state = Job.objects.filter(id=job.id).values_list("state", flat=True).first() or job.state
    if not changed:
        text = _("Nothing was changed, because the job's state is “%(state)s”.")
        messages.warning(request, text % {"state": State(state).label})
    elif retrying:
        log_action(request, Job, "Retried.", (job.id, str(job)))
        messages.success(request, _("The job will run again."))
    elif State.RUNNING in (state, job.state):
        log_action(request, Job, "Stopped.", (job.id, str(job)))
        text = _("The job was told to stop. It shows as “stopping” until it has stopped.")
        messages.success(request, text)
    else:
        log_action(request, Job, "Cancelled.", (job.id, str(job)))
        messages.success(request, _("The job was cancelled."))
    return HttpResponseRedirect(return_url(request))


def act_on_queue(request: HttpRequest) -> HttpResponse:
    queue = request.POST.get("queue", "")
    try:
        if posted_action(request, "pause", "resume") == "pause":
            control.pause_as(queue, request.user.get_username())
            verb = "Paused"
            text = _("The %(name)s queue is paused. Running jobs will finish, but no others start.")
        else:
            control.resume(queue)
            verb, text = "Resumed", _("The %(name)s queue is no longer paused.")
    except ValueError as error:  # No queue can have this name.
        raise BadRequest(error) from None
    log_action(request, Pause, f"{verb}.", (queue, f"{verb} queue {queue}"))
    messages.success(request, text % {"name": queue})
    return HttpResponseRedirect(return_url(request))


def act_on_task(request: HttpRequest) -> HttpResponse:
    action, task = posted_action(request, "pause", "resume"), request.POST.get("task", "")
    if "\0" in task:
        raise BadRequest("No task can have this path.")
    # Looking a task up imports its module, so a form may name only a task that the queue knows.
    if not any(model.objects.filter(task=task).exists() for model in (TaskPause, Job)):
        messages.warning(request, _("Nothing was changed: the task has no jobs, and no pause."))
        return HttpResponseRedirect(return_url(request))
    try:
        if action == "pause":
            task = control.pause_task_as(task, request.user.get_username())
            verb = "Paused"
            text = _("The task %(name)s is paused. Running jobs will finish, but no others start.")
        else:
            control.resume_task(task)
            verb, text = "Resumed", _("The task %(name)s is no longer paused.")
    except ValueError as error:  # No task can have this path.
        raise BadRequest(error) from None
    log_action(request, TaskPause, f"{verb}.", (task, f"{verb} task {task}"))
    messages.success(request, text % {"name": task})
    return HttpResponseRedirect(return_url(request))


def act_on_schedule(request: HttpRequest) -> HttpResponse:
    if (task := request.POST.get("task", "")) not in registry.recurring_tasks():
        raise Http404(_("There is no recurring task with this name."))
    action = posted_action(request, "run", "pause", "resume")
    if action == "run":
        control.run_schedule(task)
        verb, text = "Ran", _("%(name)s will run now.")
    elif action == "pause":
        control.pause_schedule(task, request.user.get_username())
        verb, text = "Paused", _("The schedule of %(name)s is paused.")
    else:
        control.resume_schedule(task)
        verb, text = "Resumed", _("The schedule of %(name)s is no longer paused.")
    log_action(request, Schedule, f"{verb}.", (task, f"{verb} schedule {task}"))
    messages.success(request, text % {"name": task})
    return HttpResponseRedirect(return_url(request))


def act_on_stored_schedule(request: HttpRequest) -> HttpResponse:
    # The name is in the query string, because a browser rewrites the line breaks in a form's field.
    if "\0" in (name := request.GET.get("name", "")):
        raise BadRequest("No schedule can have this name.")
    action = posted_action(request, "run", "pause", "resume")
    if action == "run":
        exists = control.run_stored_schedule(name)
        verb, text = "Ran", _("The schedule “%(name)s” will run now.")
    elif action == "pause":
        exists = control.set_stored_schedule_paused(name, request.user.get_username())
        verb, text = "Paused", _("The schedule “%(name)s” is paused.")
    else:
        exists = control.set_stored_schedule_paused(name, None)
        verb, text = "Resumed", _("The schedule “%(name)s” is no longer paused.")
    if exists:
        log_action(request, StoredSchedule, f"{verb}.", (name, f"{verb} stored schedule {name}"))
        messages.success(request, text % {"name": name})
    else:
        messages.warning(request, _("Nothing was changed, because the schedule no longer exists."))
    return HttpResponseRedirect(return_url(request))
