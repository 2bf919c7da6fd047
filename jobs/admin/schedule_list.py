"""The page that lists stored schedules, in the order of their names."""

from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from django import forms
from django.db.models import Q
from django.db.models.functions import Collate, Lower
from django.db.models.lookups import Contains
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils.http import urlencode
from django.utils.translation import gettext_lazy as _

from jobs.admin.call_presenter import CallPresenter, argument_columns
from jobs.admin.enqueue.admin_tasks import may_delete_schedule_of
from jobs.admin.enqueue.ticks import UpcomingTick, upcoming_ticks
from jobs.admin.permissions import can_see_secrets
from jobs.definition.recurrence import Every, read_recurrence
from jobs.masking import Mask, NoMask
from jobs.models import Job, StoredSchedule
from jobs.reports.clock import as_aware
from jobs.reports.schedules import describe_recurrence
from jobs.reports.status import Status
from jobs.reports.suspension import SUSPENSION_COLUMNS, suspended_in

PAGE_SIZE = 50
SEARCH_COUNTS_UP_TO = 1000

SHOW_CHOICES = [("", _("all")), ("paused", _("paused")), ("broken", _("broken"))]
SHOW_FILTERS = {"": Q(), "paused": Q(paused_at__isnull=False), "broken": Q(error__isnull=False)}


class ScheduleFilterForm(forms.Form):
    """The page's query string."""

    q = forms.CharField(label=_("Search"), required=False, max_length=500)
    show = forms.ChoiceField(label=_("Show"), required=False, choices=SHOW_CHOICES)
    name = forms.CharField(label=_("Name"), required=False, strip=False)  # That one schedule alone.
    after = forms.CharField(label=_("Page"), required=False, strip=False)

    def query_string(self, **changes: str) -> str:
        return urlencode({k: value for k, value in (self.cleaned_data | changes).items() if value})


class SchedulePresenter(CallPresenter):
    """One stored schedule as one viewer may see it. `row` has its arguments and error unmasked."""

    def __init__(self, row: Any, last_job: Job | None, *, sees_secrets: bool) -> None:
        super().__init__(row, row.needed_arguments, row.arguments_size, sees_secrets=sees_secrets)
        self.row: StoredSchedule = row
        self.last_job = last_job

    @cached_property
    def mask(self) -> Mask:
        """A schedule often breaks because its task is gone, and with it the parameters' names.

        Any argument that has lost its name may be a secret, so it is treated as one.
        """
        arguments = [(name or "secret", value) for name, value in self._arguments]
        return NoMask() if self._sees_secrets else Mask([*arguments, *self._meta])

    @property
    def is_held_up(self) -> bool:
        return bool(self.last_job and suspended_in(self.last_job))

    @property
    def can_delete(self) -> bool:
        return may_delete_schedule_of(self.row.task)

    def next_ticks(self, now: datetime) -> list[UpcomingTick]:
        """There are none while it is paused or broken, or if its rule cannot be read."""
        row = self.row
        try:
            recurrence = read_recurrence(row.every, row.cron, row.cron_timezone)
        except ValueError:
            return []
        if not recurrence or row.paused_at or row.error is not None:
            return []
        return upcoming_ticks(recurrence, as_aware(row.next_at), now)

    def error(self) -> str:
        return self.mask.text(self.row.error or "")

    def rule(self) -> str:
        """The cron line is not parsed, since one that cannot be read must be shown too."""
        if self.row.every is None:
            return f"{self.row.cron} ({self.row.cron_timezone})"
        return describe_recurrence(Every(timedelta(seconds=self.row.every)))


def list_stored_schedules(request: HttpRequest) -> HttpResponse:
    filters, status = ScheduleFilterForm(request.GET), Status()
    context = {
        "title": _("Stored schedules"),
        "filters": filters,
        "choices": SHOW_CHOICES,
        "status": status,
        "now": status.now,
    }
    if filters.is_valid():
        results = _results(filters, sees_secrets=can_see_secrets(request))
        context |= results
        if filters.cleaned_data["name"] and results["rows"]:
            context["ticks"] = results["rows"][0].next_ticks(status.now)
    code = 200 if filters.is_valid() else 400
    return TemplateResponse(request, "admin/jobs/schedule_list.html", context, status=code)


def _results(filters: ScheduleFilterForm, *, sees_secrets: bool) -> dict[str, Any]:
    text, after = filters.cleaned_data["q"], filters.cleaned_data["after"]
    matching = StoredSchedule.objects.filter(SHOW_FILTERS[filters.cleaned_data["show"]])
    if name := filters.cleaned_data["name"]:
        matching = matching.filter(name=name)
    if text:
        # These two are never masked, so a search cannot confirm a guess at a secret.
        matching = matching.filter(_contains("name", text) | _contains("task", text))
    # A search may have to read every row, so it finds its page and its count in one go.
    later = matching.filter(name__gt=after).order_by("name").values_list("name", flat=True)
    names = list(later[: SEARCH_COUNTS_UP_TO if text else PAGE_SIZE + 1])
    page = names[:PAGE_SIZE]
    return {
        "rows": present_schedules(page, sees_secrets=sees_secrets),
        "count": len(names) if text else matching.count(),
        "count_is_partial": text and (after or len(names) == SEARCH_COUNTS_UP_TO),
        "first_query": filters.query_string(after=""),
        "next_query": len(names) > PAGE_SIZE and filters.query_string(after=page[-1]),
    }


def _contains(column: str, text: str) -> Q:
    """Ignores case. Folding it takes most of a search's time, and is far quicker in ASCII."""
    if text.isascii():
        return Q(Contains(Lower(Collate(column, "C")), text.lower()))
    return Q((f"{column}__icontains", text))


def present_schedules(names: list[str], *, sees_secrets: bool) -> list[SchedulePresenter]:
    # An error's mask learns the secrets from the arguments, so it needs them however large.
    columns = argument_columns(Q() if sees_secrets else Q(error__isnull=False))
    schedules = StoredSchedule.objects.filter(name__in=names).order_by("name")
    rows = list(schedules.defer("arguments").annotate(**columns))
    ids = [row.job_id for row in rows if row.job_id]
    jobs = Job.objects.only("cancel_requested", "run_at", *SUSPENSION_COLUMNS).in_bulk(ids)
    return [SchedulePresenter(row, jobs.get(row.job_id), sees_secrets=sees_secrets) for row in rows]
