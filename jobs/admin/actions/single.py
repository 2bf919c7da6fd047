"""The buttons that act on one queue or task. They ask for no confirmation."""

from django.contrib import messages
from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext as _

from jobs import control
from jobs.admin.actions.answers import say_done
from jobs.admin.actions.audit_log import log_action
from jobs.admin.actions.post_data import posted_action, return_url
from jobs.models import Job, Pause, TaskPause
from jobs.reports.obstacles import Obstacles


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
    obstacle = Obstacles().of_queue(queue) if verb == "Resumed" else ""
    say_done(request, text % {"name": queue}, obstacle)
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
    obstacle = Obstacles().of_task(task) if action == "resume" else ""
    say_done(request, text % {"name": task}, obstacle)
    return HttpResponseRedirect(return_url(request))
