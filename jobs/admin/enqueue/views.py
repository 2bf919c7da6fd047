"""The pages that enqueue a task, enqueue a job again, and store or delete a schedule."""

from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import BadRequest, PermissionDenied
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils.http import urlencode
from django.utils.translation import gettext as _
from django.views.decorators.debug import sensitive_post_parameters, sensitive_variables

from jobs.admin.actions.audit_log import log_action
from jobs.admin.enqueue.admin_tasks import (
    admin_tasks,
    find_admin_task,
    may_delete_schedule_of,
    unused_patterns,
)
from jobs.admin.enqueue.arguments_form import ArgumentsForm
from jobs.admin.enqueue.docstrings import read_summary
from jobs.admin.enqueue.original import Original
from jobs.admin.enqueue.submitting import Submitter
from jobs.admin.enqueue.ticks import upcoming_ticks
from jobs.admin.enqueue.timing_form import LATER, NOW, SCHEDULE, TimingForm
from jobs.admin.job_detail import get_job_or_404
from jobs.admin.permissions import can_see_secrets
from jobs.admin.presenters import Viewer
from jobs.admin.schedule_list import present_schedules
from jobs.conf.database import queue_alias
from jobs.definition import registry
from jobs.definition.tasks_api import Task
from jobs.models import StoredSchedule
from jobs.reports.clock import database_now
from jobs.reports.schedules import describe_recurrence
from jobs.scheduling import unschedule


def list_admin_tasks(request: HttpRequest) -> HttpResponse:
    context = {
        "title": _("Enqueue"),
        "tasks": [(task, read_summary(task.func)) for task in admin_tasks().values()],
        "unused_patterns": unused_patterns(),
    }
    return TemplateResponse(request, "admin/jobs/enqueue/tasks.html", context)


@sensitive_post_parameters()
@sensitive_variables()
def enqueue_task(request: HttpRequest, task: str) -> HttpResponse:
    return _EnqueuePage(request, _get_task_or_404(task), None).respond({"title": task})


@sensitive_post_parameters()
@sensitive_variables()
def enqueue_again(request: HttpRequest, job_id: str) -> HttpResponse:
    job = get_job_or_404(job_id)
    task, presenter = _get_task_or_404(job.task), Viewer(request).present(job)
    page = _EnqueuePage(request, task, Original(presenter, task))
    return page.respond({"title": _("Enqueue again"), "presenter": presenter})


def _get_task_or_404(path: str) -> Task[..., Any]:
    if task := find_admin_task(path):
        return task
    raise Http404(_("There is no such task among those that ADMIN_TASKS allows."))


class _EnqueuePage:
    """The form for one task, on one request."""

    def __init__(
        self, request: HttpRequest, task: Task[..., Any], original: Original | None
    ) -> None:
        self._request, self._task, self._original = request, task, original
        self._now = database_now()
        choices = [NOW]
        if not registry.options_of(task).debounce:  # That option decides when a job is due.
            choices.append(LATER)
        if not original:
            choices.append(SCHEDULE)
        data = request.POST if request.method == "POST" else None
        self._arguments = ArgumentsForm(data, task, original)
        self._timing = TimingForm(data, choices, self._now)

    def respond(self, context: dict[str, Any]) -> HttpResponse:
        arguments, timing = self._arguments, self._timing
        # Both are checked, so that every wrong value gets its message at once.
        if all([arguments.is_valid(), timing.is_valid()]):
            try:
                if url := self._submit():
                    return HttpResponseRedirect(url)
            except forms.ValidationError as refusal:
                timing.add_error(None, refusal)
        context |= {
            "task": self._task,
            "summary": read_summary(self._task.func),
            "original": self._original,
            "arguments": arguments,
            "timing": timing,
            "refusals": [*arguments.non_field_errors(), *timing.non_field_errors()],
            "now": self._now,
        }
        if rule := timing.recurrence:
            ticks = upcoming_ticks(rule, rule.first_tick(self._now, None), self._now)
            context |= {"ticks": ticks, "rule": describe_recurrence(rule), "previewed": str(rule)}
        return TemplateResponse(self._request, "admin/jobs/enqueue/form.html", context)

    def _submit(self) -> str | None:
        """Returns the page to go to. A schedule is stored only once its ticks have been shown."""
        request, timing = self._request, self._timing
        submitter = Submitter(request, self._task, self._arguments.call, self._original)
        if not timing.recurrence:
            return _url(request, "jobs_job_change", submitter.enqueue(timing.run_at))
        if request.POST.get("previewed") != str(timing.recurrence):
            return None
        name = timing.cleaned_data["name"]
        submitter.store_schedule(name, timing.recurrence)
        return f"{_url(request, 'jobs_job_stored_list')}?{urlencode({'name': name})}"


def delete_schedule(request: HttpRequest) -> HttpResponse:
    # The name is in the query string, because a browser rewrites the line breaks in a form's field.
    if "\0" in (name := request.GET.get("name", "")):
        raise BadRequest("No schedule can have this name.")
    list_url = _url(request, "jobs_job_stored_list")
    with transaction.atomic(queue_alias()):
        row = StoredSchedule.objects.filter(name=name)
        if request.method == "POST":  # No other task's schedule may replace it after the check.
            row = row.select_for_update()
        if (task := row.values_list("task", flat=True).first()) is None:
            text = _("Nothing was changed, because the schedule no longer exists.")
            messages.warning(request, text)
            return HttpResponseRedirect(list_url)
        if not may_delete_schedule_of(task):
            raise PermissionDenied("ADMIN_TASKS does not allow this schedule's task.")
        if request.method != "POST":
            rows = present_schedules([name], sees_secrets=can_see_secrets(request))
            context = {"title": _("Delete a schedule"), "name": name, "rows": rows}
            return TemplateResponse(request, "admin/jobs/enqueue/delete_schedule.html", context)
        unschedule(name)
        entry = f"Deleted. Its task was {task}."
        log_action(request, StoredSchedule, entry, (name, f"Deleted stored schedule {name}"))
    messages.success(request, _("The schedule “%(name)s” was deleted.") % {"name": name})
    return HttpResponseRedirect(list_url)


def _url(request: HttpRequest, route: str, *args: str) -> str:
    return reverse(f"admin:{route}", args=args, current_app=request.current_app)
