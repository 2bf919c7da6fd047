"""The filters in the query string of the list, and of a bulk action."""

from dataclasses import replace
from typing import Any
from uuid import UUID

from django import forms
from django.utils.http import urlencode
from django.utils.translation import gettext_lazy as _

from jobs.admin.queries.cause_tokens import cause_from_token
from jobs.admin.queries.relations import ROUTE_PATTERN
from jobs.admin.queries.selection import HIGHEST_ID, Selection
from jobs.store.states import State

TIME_CHOICES = [
    ("hour", _("created in the last hour")),
    ("day", _("created in the last day")),
    ("week", _("created in the last week")),
    ("older", _("created over a day ago")),
    ("finished-hour", _("finished in the last hour")),
    ("finished-day", _("finished in the last day")),
]
BACKLOG_CHOICES = [("on", _("jobs in the backlog"))]
NEEDS_ONLY_CHOICES = [("on", _("jobs that go on however their upstream jobs end"))]


class FilterForm(forms.Form):
    """Validates the filters, and turns them into a `Selection`, a query string or words.

    A value that is not understood is an error. Ignoring it would make a bulk action change more
    jobs than the user meant.
    """

    q = forms.CharField(label=_("Search"), required=False, max_length=500)
    state = forms.ChoiceField(label=_("State"), required=False, choices=State.choices)
    queue = forms.CharField(label=_("Queue"), required=False, strip=False)
    task = forms.CharField(label=_("Task"), required=False)
    error = forms.CharField(label=_("Error"), required=False, strip=False)
    place = forms.CharField(label=_("Raised at"), required=False, strip=False)
    cause = forms.CharField(label=_("Same cause"), required=False)
    time = forms.ChoiceField(label=_("Time"), required=False, choices=TIME_CHOICES)
    waits_for = forms.UUIDField(label=_("Dependent jobs of"), required=False)
    awaited_by = forms.UUIDField(label=_("Upstream jobs of"), required=False)
    children_of = forms.UUIDField(label=_("Children of"), required=False)
    step_awaited_by = forms.UUIDField(label=_("Other awaited jobs of"), required=False)
    step_waits_for = forms.UUIDField(label=_("Jobs whose steps wait for"), required=False)
    held_up_by = forms.UUIDField(label=_("Held up, directly or not, by"), required=False)
    needs_only = forms.ChoiceField(label=_("Without"), required=False, choices=NEEDS_ONLY_CHOICES)
    route = forms.RegexField(ROUTE_PATTERN, label=_("Box of a workflow"), required=False)
    wait = forms.IntegerField(label=_("Jobs of the wait"), required=False, min_value=1)
    limit_of = forms.UUIDField(label=_("Same limit key as job"), required=False)
    key_of = forms.UUIDField(label=_("Same key as job"), required=False)
    backlog = forms.ChoiceField(label=_("Only"), required=False, choices=BACKLOG_CHOICES)
    paused_task = forms.CharField(label=_("Due jobs of the paused task"), required=False)
    before = forms.UUIDField(label=_("Page"), required=False)

    def clean_cause(self) -> str:
        token: str = self.cleaned_data["cause"]
        if token and cause_from_token(token) is None:
            raise forms.ValidationError(
                _("This link is damaged or out of date. Open the group from the overview again.")
            )
        return token

    @property
    def active(self) -> dict[str, Any]:
        """The filters that have a value. `before` only chooses the page, so it is not one."""
        return {key: value for key, value in self.cleaned_data.items() if value and key != "before"}

    @property
    def before_id(self) -> UUID:
        """The page begins with the newest job below this id."""
        return self.cleaned_data["before"] or HIGHEST_ID

    def selection(self) -> Selection:
        """Every filter except the search's text, which `Search` applies."""
        values = {key: value for key, value in self.active.items() if key not in ("q", "state")}
        if "cause" in values:
            values["cause"] = cause_from_token(values["cause"])
        state = self.cleaned_data["state"]
        return replace(Selection(**values), states=(state,) if state else None)

    def query_string(self, **changes: Any) -> str:
        """The active filters with some changes. A value of None removes that filter."""
        values = self.active | changes
        return urlencode({key: value for key, value in values.items() if value is not None})

    def descriptions(self) -> list[tuple[str, str, str]]:
        """The name, the label and the readable value of each active filter."""
        labels: dict[str, dict[Any, Any]] = {
            "state": dict(State.choices),
            "time": dict(TIME_CHOICES),
            "backlog": dict(BACKLOG_CHOICES),
            "needs_only": dict(NEEDS_ONLY_CHOICES),
            "cause": {self.cleaned_data.get("cause"): _("by words and status codes")},
        }
        return [
            (name, str(self.fields[name].label), str(labels.get(name, {}).get(value, value)))
            for name, value in self.active.items()
        ]
