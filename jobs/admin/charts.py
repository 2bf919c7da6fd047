"""The admin's bar charts, drawn as SVG on the server so that they need no script."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from html import escape

from django.http import HttpRequest
from django.utils import timezone
from django.utils.dates import WEEKDAYS_ABBR
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from jobs.reports.formatting import format_duration, format_number, format_percent, format_timing
from jobs.reports.history import read_history
from jobs.reports.task_history import TaskPeriod, Timings

PERIOD_LABELS = {
    "hour": gettext_lazy("Hour"),
    "day": gettext_lazy("Day"),
    "week": gettext_lazy("Week"),
}

# In the SVG's own units, in which each bar has a width of 1.
HEIGHT = 100
MIN_BAR_HEIGHT = 1.5  # So that one failure still shows beside a bar of thousands.


@dataclass(frozen=True)
class Chart:
    """One chart: its caption, its values, and how to draw them."""

    name: str  # Chooses the colour, as a CSS class.
    title: str
    headline: str  # The large number in the caption.
    note: str  # The words that follow it.
    times: Sequence[str]  # When each bar begins.
    values: Sequence[float]
    pale_values: Sequence[float] = ()  # Drawn behind `values`, which they include.
    format_value: Callable[[float], str] = format_number
    bar_duration: str = ""  # Set if a value is a count over the bar's time, and not a level.

    @property
    def highest(self) -> float:
        return max([*self.values, *self.pale_values])

    def scale_label(self) -> str:
        """What a bar of full height stands for. It is empty if there are no bars."""
        if not self.highest:
            return ""
        peak = {"value": self.format_value(self.highest), "duration": self.bar_duration}
        if self.bar_duration:
            return _("peak: %(value)s in %(duration)s") % peak
        return _("peak: %(value)s") % peak

    def svg_content(self) -> SafeString:
        return format_html(
            '<g class="behind">{}</g>{}', self._bars(self.pale_values), self._bars(self.values)
        )

    def _bars(self, values: Sequence[float]) -> SafeString:
        highest = self.highest
        bars = []
        for x, value in enumerate(values):
            if value:
                height = max(HEIGHT * value / highest, MIN_BAR_HEIGHT)
                tooltip = escape(f"{self.times[x]}: {self.format_value(value)}")
                bars.append(
                    f'<rect x="{x}.1" y="{HEIGHT - height:.1f}" width=".8" height="{height:.1f}">'
                    f"<title>{tooltip}</title></rect>"
                )
        return mark_safe("".join(bars))


def chosen_period(request: HttpRequest) -> str:
    period = request.GET.get("range", "")
    return period if period in PERIOD_LABELS else "hour"


def draw_charts(period: str, now: datetime) -> list[Chart]:
    buckets = read_history(period, now)
    times, bar_duration = _time_axis(period, [bucket.start for bucket in buckets])
    retried = format_number(sum(bucket.retried for bucket in buckets))
    started = sum(bucket.started for bucket in buckets)
    seconds_waited = sum(bucket.seconds_waited for bucket in buckets)
    return [
        Chart(
            name="completed",
            title=_("Completed"),
            headline=format_number(sum(bucket.completed for bucket in buckets)),
            note=_("in total"),
            times=times,
            values=[bucket.completed for bucket in buckets],
            bar_duration=bar_duration,
        ),
        Chart(
            name="failed",
            title=_("Failed"),
            headline=format_number(sum(bucket.failed for bucket in buckets)),
            note=_("for good, %(count)s retried") % {"count": retried},
            times=times,
            values=[bucket.failed for bucket in buckets],
            pale_values=[bucket.failed + bucket.retried for bucket in buckets],
            bar_duration=bar_duration,
        ),
        Chart(
            name="backlog",
            title=_("Backlog"),
            headline=format_number(max(bucket.highest_backlog for bucket in buckets)),
            note=_("at its highest"),
            times=times,
            values=[bucket.highest_backlog for bucket in buckets],
        ),
        Chart(
            name="wait",
            title=_("Waiting time"),
            headline=format_duration(seconds_waited / started if started else 0),
            note=_("on average"),
            times=times,
            values=[bucket.average_wait for bucket in buckets],
            format_value=format_duration,
        ),
    ]


def draw_task_charts(period: TaskPeriod) -> list[Chart]:
    times, bar_duration = _time_axis(period.name, period.bar_starts)
    total, bars = period.total, period.bars

    def timings_chart(name: str, title: str, overall: Timings, each: list[Timings]) -> Chart:
        note = _("median, 95%% within %(time)s") % {"time": format_timing(overall.p95)}
        return Chart(
            name=name,
            title=title,
            headline=format_timing(overall.median),
            note=note if overall.p95 else "",
            times=times,
            values=[timings.median or 0 for timings in each],
            pale_values=[timings.p95 or 0 for timings in each],
            format_value=format_timing,
        )

    return [
        Chart(
            name="completed",
            title=_("Completed"),
            headline=format_number(total.completed),
            note=_("in total"),
            times=times,
            values=[bar.completed for bar in bars],
            bar_duration=bar_duration,
        ),
        Chart(
            name="failed",
            title=_("Failure rate"),
            headline=format_percent(total.failure_rate),
            note=_("of attempts"),
            times=times,
            values=[bar.failure_rate or 0 for bar in bars],
            format_value=format_percent,
        ),
        timings_chart("running", _("Running time"), total.running, [bar.running for bar in bars]),
        timings_chart("wait", _("Waiting time"), total.waiting, [bar.waiting for bar in bars]),
    ]


def _time_axis(period: str, starts: Sequence[datetime]) -> tuple[list[str], str]:
    """The label of each bar, and the time that one bar stands for."""
    zone = timezone.get_current_timezone()
    local = [start.astimezone(zone) for start in starts]
    days = {day: "" if period == "hour" else f"{name} " for day, name in WEEKDAYS_ABBR.items()}
    labels = [f"{days[start.weekday()]}{start:%H:%M}" for start in local]
    return labels, format_duration((starts[1] - starts[0]).total_seconds())
