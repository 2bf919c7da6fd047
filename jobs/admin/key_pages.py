"""The two pages about keys: those that are at their limit, and those with the largest backlogs."""

from collections.abc import Sequence

from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils.translation import gettext as _

from jobs.admin.presenters import JobPresenter, Viewer
from jobs.reports.backlogs import Backlog, read_backlogs
from jobs.reports.clock import database_now
from jobs.reports.limits import FullKey, read_full_keys
from jobs.reports.sql import without_jit


def list_full_keys(request: HttpRequest) -> HttpResponse:
    keys = read_full_keys()
    context = {
        "title": _("Limits"),
        "now": database_now(),
        "keys": keys,
        "rows": _with_presenters(request, keys.listed),
        "has_estimates": any(not key.waiting.exact for key in keys.listed),
    }
    return TemplateResponse(request, "admin/jobs/limits.html", context)


def list_backlogs(request: HttpRequest) -> HttpResponse:
    with without_jit():
        backlogs = read_backlogs()
    rows = _with_presenters(request, backlogs.listed)
    context = {"title": _("Backlogs"), "backlogs": backlogs, "rows": rows}
    return TemplateResponse(request, "admin/jobs/backlogs.html", context)


def _with_presenters(
    request: HttpRequest, keys: Sequence[FullKey | Backlog]
) -> list[tuple[FullKey | Backlog, JobPresenter]]:
    """A key is shown through the mask of one of its jobs, unless that has just been deleted."""
    presenters = Viewer(request).present_by_id(key.job_id for key in keys)
    return [(key, presenters[key.job_id]) for key in keys if key.job_id in presenters]
