"""The buttons that act on one queue, task or schedule. They ask for no confirmation."""

from django.contrib import messages
from django.core.exceptions import BadRequest
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext as _

from jobs import control
from jobs.admin.actions.audit_log import log_action
from jobs.admin.actions.post_data import posted_action, return_url
from jobs.definition import registry
from jobs.models import Job, Pause, Schedule, StoredSchedule, TaskPause
from jobs.reports.schedules import read_schedules
from jobs.reports.suspension import is_suspended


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
    action, level = posted_action(request, "run", "pause", "resume"), messages.SUCCESS
    if action == "run":
        control.run_schedule(task)
        verb, text = "Ran", _("%(name)s will run now.")
        if any(each.task == task and each.is_held_up for each in read_schedules()):
            level, text = messages.WARNING, _held_up_text()
    elif action == "pause":
        control.pause_schedule(task, request.user.get_username())
        verb, text = "Paused", _("The schedule of %(name)s is paused.")
    else:
        control.resume_schedule(task)
        verb, text = "Resumed", _("The schedule of %(name)s is no longer paused.")
    log_action(request, Schedule, f"{verb}.", (task, f"{verb} schedule {task}"))
    messages.add_message(request, level, text % {"name": task})
    return HttpResponseRedirect(return_url(request))


def act_on_stored_schedule(request: HttpRequest) -> HttpResponse:
    # The name is in the query string, because a browser rewrites the line breaks in a form's field.
    if "\0" in (name := request.GET.get("name", "")):
        raise BadRequest("No schedule can have this name.")
    action, level = posted_action(request, "run", "pause", "resume"), messages.SUCCESS
    if action == "run":
        exists = control.run_stored_schedule(name)
        verb, text = "Ran", _("The schedule “%(name)s” will run now.")
        job_ids = StoredSchedule.objects.filter(name=name).values_list("job_id", flat=True)
        if is_suspended(job_ids.first()):
            level, text = messages.WARNING, _held_up_text()
    elif action == "pause":
        exists = control.set_stored_schedule_paused(name, request.user.get_username())
        verb, text = "Paused", _("The schedule “%(name)s” is paused.")
    else:
        exists = control.set_stored_schedule_paused(name, None)
        verb, text = "Resumed", _("The schedule “%(name)s” is no longer paused.")
    if exists:
        log_action(request, StoredSchedule, f"{verb}.", (name, f"{verb} stored schedule {name}"))
        messages.add_message(request, level, text % {"name": name})
    else:
        messages.warning(request, _("Nothing was changed, because the schedule no longer exists."))
    return HttpResponseRedirect(return_url(request))


def _held_up_text() -> str:
    return _(
        "Nothing will run now. The job of “%(name)s” is sleeping or waiting in a step, and it "
        "stands for this run too. To go on sooner, open that job."
    )
