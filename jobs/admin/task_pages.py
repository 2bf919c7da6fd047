"""The list of tasks, and each task's page.

Neither imports anything by its path. A task is known here if the web process has loaded it.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils.translation import gettext as _

from jobs.admin.charts import PERIOD_LABELS, chosen_period, draw_task_charts
from jobs.admin.failure_groups import failures_by_state
from jobs.admin.presenters import Viewer
from jobs.admin.queries.choices import known_tasks
from jobs.admin.task_options import options_in_force
from jobs.conf.options import backend_aliases, current_options
from jobs.conf.values import short_text
from jobs.definition import registry
from jobs.models import TaskPause
from jobs.reports.clock import database_now
from jobs.reports.failures import FailureGroup, read_failure_groups
from jobs.reports.formatting import format_number
from jobs.reports.sql import without_jit
from jobs.reports.status import MAX_LISTED
from jobs.reports.task_history import TaskPeriod, read_task_history
from jobs.reports.task_loads import TaskLoad, present_paths, read_task_loads
from jobs.store.states import State

# By the value of the parameter `sort`. Each figure sorts from its highest value down.
ORDERS: dict[str, Callable[[TaskLoad], Any]] = {
    "slots": lambda load: -load.slot_share,
    "name": lambda load: load.task,
    "now": lambda load: -load.running,
    "completed": lambda load: -load.outcomes.completed,
    "failures": lambda load: -(load.outcomes.failure_rate or 0),
    "running": lambda load: -(load.average_running or 0),
    "waiting": lambda load: -(load.average_waiting or 0),
}


def list_tasks(request: HttpRequest) -> HttpResponse:
    period, renamed, backends = chosen_period(request), present_paths(), backend_aliases()
    order = order if (order := request.GET.get("sort", "")) in ORDERS else "slots"
    loads = read_task_loads(period, database_now())
    paused = {renamed.get(pause.task, pause.task) for pause in TaskPause.objects.all()}
    defined = {
        path
        for path, task in registry.known_tasks().items()
        if task.backend in backends and not registry.is_own_task(task)
    }
    with_jobs = {renamed.get(path, path) for path in known_tasks()}
    idle = (defined | paused | with_jobs) - {load.task for load in loads}
    loads += map(TaskLoad, idle)
    context = {
        "title": _("Tasks"),
        "periods": PERIOD_LABELS,
        "period": period,
        "order": order,
        "task_loads": sorted(loads, key=lambda load: (ORDERS[order](load), load.task)),
        "paused_paths": paused,
    }
    return TemplateResponse(request, "admin/jobs/task_list.html", context)


def show_task(request: HttpRequest, task: str) -> HttpResponse:
    try:
        path = present_paths().get(task) or short_text(task)
    except ValueError:
        raise Http404(_("No task can have this path.")) from None
    defined = registry.known_tasks().get(path)
    paths = registry.paths_of(defined) if defined else (path,)
    now, period = database_now(), chosen_period(request)
    history = read_task_history(paths, now)
    pauses = list(TaskPause.objects.filter(paths__has_any_keys=paths))
    loads = {load.task: load for load in read_task_loads("hour", now)}
    patterns = current_options().admin_tasks
    context = {
        "title": path,
        "now": now,
        "path": path,
        "aliases": paths[:-1],
        "states": State.choices,
        "load": loads.get(path),
        "pause": pauses[0] if pauses else None,
        "has_form": defined and any(fnmatchcase(path, pattern) for pattern in patterns),
        "options": options_in_force(defined) if defined else None,
        "periods": PERIOD_LABELS,
        "period": period,
        "figures": [
            (PERIOD_LABELS[name], each.total, _throughput(each)) for name, each in history.items()
        ],
        "charts": draw_task_charts(history[period]),
        "failures": failures_by_state(_read_failures(paths), pauses, Viewer(request)),
    }
    return TemplateResponse(request, "admin/jobs/task_detail.html", context)


def _throughput(period: TaskPeriod) -> str:
    """How many jobs complete in a minute or, if those are few, in an hour."""
    per_minute = 60 * period.total.completed / period.seconds
    if per_minute >= 10:
        return _("%(count)s a minute") % {"count": format_number(per_minute)}
    if 60 * per_minute >= 10:
        return _("%(count)s an hour") % {"count": format_number(60 * per_minute)}
    return ""  # The count says it better than a rate would.


def _read_failures(paths: Sequence[str]) -> list[FailureGroup]:
    """The largest groups under each of the task's names, with totals for all names together."""
    with without_jit():
        groups = [group for path in paths for group in read_failure_groups(MAX_LISTED, task=path)]
    all_groups, all_jobs = Counter[str](), Counter[str]()
    for group in {(group.state, group.task): group for group in groups}.values():
        all_groups[group.state] += group.groups_in_state
        all_jobs[group.state] += group.jobs_in_state
    return [
        replace(group, groups_in_state=all_groups[group.state], jobs_in_state=all_jobs[group.state])
        for group in sorted(groups, key=lambda group: -group.count)
    ]
