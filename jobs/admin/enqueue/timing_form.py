"""The part of the form that says when the task is to run."""

from datetime import datetime
from functools import cache
from typing import Any
from zoneinfo import available_timezones

from django import forms
from django.conf import settings
from django.http import QueryDict
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from jobs.conf.values import LONGEST_TEXT
from jobs.definition.recurrence import Recurrence, read_recurrence
from jobs.models import StoredSchedule
from jobs.reports.clock import as_aware

NOW, LATER, SCHEDULE = "now", "later", "schedule"

_WHEN = {NOW: _("Now"), LATER: _("Later"), SCHEDULE: _("On a schedule")}
_FIELDS_OF = {
    LATER: ["run_after"],
    SCHEDULE: ["name", "cron", "cron_timezone", "every", "unit"],
}
_UNITS = {1: _("seconds"), 60: _("minutes"), 3600: _("hours"), 86_400: _("days")}

NAME_IS_TAKEN = _(
    "There is a schedule of this name already. Choose another name, unless you have just stored it."
)


class TimingForm(forms.Form):
    """Only the fields that belong to the choice in `when` count. The page hides the others."""

    when = forms.ChoiceField(label=_("When"), initial=NOW, widget=forms.RadioSelect)
    run_after = forms.DateTimeField(
        label=_("Date and time"), widget=forms.DateTimeInput({"type": "datetime-local"})
    )
    name = forms.CharField(
        label=_("Name"), max_length=LONGEST_TEXT, help_text=_("No other schedule may have it.")
    )
    cron = forms.CharField(
        label=_("Cron expression"),
        required=False,
        max_length=1000,
        help_text=_("Minute, hour, day, month and weekday. “30 2 * * 1” is each Monday at 02:30."),
        widget=forms.TextInput({"spellcheck": "false", "autocapitalize": "off"}),
    )
    cron_timezone = forms.CharField(
        label=_("Its time zone"),
        required=False,
        max_length=100,
        help_text=_("Such as Europe/Berlin."),
        widget=forms.TextInput({"spellcheck": "false"}),
    )
    every = forms.IntegerField(
        label=_("Or every"),
        required=False,
        min_value=1,
        max_value=100_000,
        help_text=_("The first tick comes at once."),
    )
    unit = forms.TypedChoiceField(
        label=_("Unit"), required=False, choices=_UNITS, coerce=int, initial=3600
    )

    # These are set once the form is valid, if `when` asks for them.
    run_at: datetime | None = None
    recurrence: Recurrence | None = None

    def __init__(self, data: QueryDict | None, choices: list[str], now: datetime) -> None:
        super().__init__(data, initial={"cron_timezone": settings.TIME_ZONE})
        self._now = now
        self.fields["when"].choices = {each: _WHEN[each] for each in choices}  # type: ignore[attr-defined]
        self.choices = choices
        # Without USE_TZ, Django's times are in the default zone, whichever has been activated.
        zone = (
            timezone.get_current_timezone() if settings.USE_TZ else timezone.get_default_timezone()
        )
        text = _("In the time zone %(zone)s, where it is now %(time)s.")
        values = {"zone": zone, "time": f"{now.astimezone(zone):%Y-%m-%d %H:%M}"}
        self.fields["run_after"].help_text = text % values

    def clean(self) -> None:
        when = self.cleaned_data.get("when")
        for choice, names in _FIELDS_OF.items():
            if choice != when:
                for name in names:
                    self.errors.pop(name, None)
        if when == LATER and "run_after" in self.cleaned_data:
            self._clean_time(self.cleaned_data["run_after"])
        elif when == SCHEDULE:
            self._clean_schedule(self.cleaned_data)

    def _clean_time(self, moment: datetime) -> None:
        if as_aware(moment) <= self._now:
            self.add_error("run_after", _("This time has passed. Check its time zone."))
        self.run_at = moment

    def _clean_schedule(self, data: dict[str, Any]) -> None:
        if "name" in data and StoredSchedule.objects.filter(name=data["name"]).exists():
            self.add_error("name", NAME_IS_TAKEN)
        if self.errors.keys() - {"name"}:
            return
        if bool(data["cron"]) == bool(data["every"]):
            self.add_error("cron", _("Give either a cron expression or a period below."))
        elif data["every"] and not data["unit"]:
            self.add_error("unit", _("Choose the period's unit."))
        elif data["every"]:
            self.recurrence = read_recurrence(data["every"] * data["unit"], None, None)
        elif zone := _find_zone(data["cron_timezone"] or settings.TIME_ZONE):
            try:
                self.recurrence = read_recurrence(None, data["cron"], zone)
            except ValueError as error:
                self.add_error("cron", f"{str(error).removeprefix('cron ')}.")
        else:
            self.add_error("cron_timezone", _("There is no time zone of this name."))


def _find_zone(typed: str) -> str | None:
    """The zone's own spelling, since a worker's file system may tell upper from lower case."""
    wanted = typed.replace(" ", "_").lower()
    return next((name for name in _zone_names() if name.lower() == wanted), None)


@cache
def _zone_names() -> set[str]:
    return available_timezones() | {settings.TIME_ZONE}
