"""The buttons of recurring tasks and stored schedules. They ask for no confirmation."""

from django.contrib import messages
from django.core.exceptions import BadRequest
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext as _

from jobs import control
from jobs.admin.actions.answers import say_done
from jobs.admin.actions.audit_log import log_action
from jobs.admin.actions.post_data import posted_action, return_url
from jobs.definition import registry
from jobs.models import Schedule, StoredSchedule
from jobs.reports.next_tick import NextTick


def act_on_schedule(request: HttpRequest) -> HttpResponse:
    if (task := request.POST.get("task", "")) not in registry.recurring_tasks():
        raise Http404(_("There is no recurring task with this name."))
    action, name = posted_action(request, "run", "pause", "resume"), {"name": task}
    if action == "run":
        # This is read first, because the leader may enqueue the job at once.
        verb, obstacle = "Ran", NextTick.of_recurring_task(task).obstacle_to_run_now()
        control.run_schedule(task)
        done, promise = _("A run of %(name)s was requested."), _("The task %(name)s will run now.")
        say_done(request, done % name, obstacle, if_clear=promise % name)
    elif action == "pause":
        verb = "Paused"
        control.pause_schedule(task, request.user.get_username())
        messages.success(request, _("The schedule of %(name)s is paused.") % name)
    else:
        verb = "Resumed"
        control.resume_schedule(task)
        obstacle = NextTick.of_recurring_task(task).lasting_obstacle()
        say_done(request, _("The schedule of %(name)s is no longer paused.") % name, obstacle)
    log_action(request, Schedule, f"{verb}.", (task, f"{verb} schedule {task}"))
    return HttpResponseRedirect(return_url(request))


def act_on_stored_schedule(request: HttpRequest) -> HttpResponse:
    # The name is in the query string, because a browser rewrites the line breaks in a form's field.
    if "\0" in (name := request.GET.get("name", "")):
        raise BadRequest("No schedule can have this name.")
    action, tick = posted_action(request, "run", "pause", "resume"), NextTick.of_stored(name)
    verb, obstacle, promise, exists = "", "", "", False
    if tick and action == "run":
        obstacle = tick.obstacle_to_run_now()
        exists = control.run_stored_schedule(name)
        verb, done = "Ran", _("A run of the schedule “%(name)s” was requested.")
        promise = _("The schedule “%(name)s” will run now.")
    elif tick and action == "pause":
        exists = control.set_stored_schedule_paused(name, request.user.get_username())
        verb, done = "Paused", _("The schedule “%(name)s” is paused.")
    elif tick:
        obstacle = tick.lasting_obstacle()
        exists = control.set_stored_schedule_paused(name, None)
        verb, done = "Resumed", _("The schedule “%(name)s” is no longer paused.")
    if exists:
        log_action(request, StoredSchedule, f"{verb}.", (name, f"{verb} stored schedule {name}"))
        say_done(request, done % {"name": name}, obstacle, if_clear=promise % {"name": name})
    else:
        messages.warning(request, _("Nothing was changed, because the schedule no longer exists."))
    return HttpResponseRedirect(return_url(request))
