"""The page that lists jobs, with its filters and its search."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils.translation import gettext as _

from jobs.admin.presenters import Viewer
from jobs.admin.queries.choices import known_errors, known_queues, known_tasks
from jobs.admin.queries.filters import TIME_CHOICES, FilterForm
from jobs.admin.queries.relations import RELATIONS
from jobs.admin.queries.search import Search
from jobs.admin.queries.selection import Matches
from jobs.definition import registry
from jobs.models import Job
from jobs.reports.clock import database_now
from jobs.reports.sql import without_jit
from jobs.store.states import State

PAGE_SIZE = 50
SEARCH_SECONDS = 1.6  # This leaves time to render the page within its budget of 2 s.
SEARCH_COUNTS_UP_TO = 1000  # A search stops here, and the page says "At least 1,000 jobs".

# Only links set these filters. They have no menu, so each shows as a chip that removes it.
FILTERS_WITHOUT_A_MENU = (
    "place",
    "cause",
    *RELATIONS,
    "held_up_by",
    "needs_only",
    "route",
    "wait",
    "limit_of",
    "key_of",
    "backlog",
    "paused_task",
)


def list_jobs(request: HttpRequest) -> HttpResponse:
    filters = FilterForm(request.GET)
    context: dict[str, Any] = {"title": _("All jobs"), "filters": filters, "now": database_now()}
    with without_jit():
        if filters.is_valid():
            context |= _results(filters, Viewer(request))
        context["menus"] = _menus(filters)
    context["chips"] = [
        (name, label, value, filters.active[name], filters.query_string(**{name: None}))
        for name, label, value in filters.descriptions()
        if name in FILTERS_WITHOUT_A_MENU
    ]
    status = 200 if filters.is_valid() else 400
    return TemplateResponse(request, "admin/jobs/job_list.html", context, status=status)


def _results(filters: FilterForm, viewer: Viewer) -> dict[str, Any]:
    context: dict[str, Any] = {}
    if text := filters.cleaned_data["q"]:
        search = Search(text, filters.selection(), sees_secrets=viewer.sees_secrets)
        matches = search.run(SEARCH_COUNTS_UP_TO, SEARCH_SECONDS, filters.before_id)
        # A search counts only the part of the table that it went through.
        context["count_is_partial"] = matches.next_before or filters.cleaned_data["before"]
        context["search_timed_out"] = search.timed_out
        if len(matches.ids) > PAGE_SIZE:
            page = matches.ids[:PAGE_SIZE]
            matches = Matches(page, matches.count, next_before=page[-1])
    else:
        matches = filters.selection().page(PAGE_SIZE, filters.before_id)
    return context | {
        "rows": viewer.present_rows(Job.objects.filter(id__in=matches.ids).order_by("-id")),
        "count": matches.count,
        "older_query": matches.next_before and filters.query_string(before=matches.next_before),
    }


def _menus(filters: FilterForm) -> list[dict[str, Any]]:
    errors = known_errors()
    known = {
        "queue": set(known_queues()),
        "task": {*known_tasks(), *registry.recurring_tasks(), *(task for task, _error in errors)},
        "error": {error for _task, error in errors if error},
    }
    choices: dict[str, Any] = {"state": State.choices}
    for name, values in known.items():
        # The known values can miss a rare one, and the menu must still show what is selected.
        values.add(filters.cleaned_data.get(name, ""))
        choices[name] = [(value, value) for value in sorted(values) if value]
    choices["time"] = TIME_CHOICES
    return [
        {"field": filters[name], "choices": pairs, "selected": filters.cleaned_data.get(name)}
        for name, pairs in choices.items()
    ]
