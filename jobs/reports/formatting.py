"""Numbers, durations and times as people read them."""

from datetime import datetime

from django.utils import timezone
from django.utils.formats import number_format
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from jobs.reports.clock import as_aware, seconds_between

NO_VALUE = "\N{EN DASH}"

_SECONDS = gettext_noop("%(count)d s")
_UNITS = (
    gettext_noop("%(count)d d"),
    gettext_noop("%(count)d h"),
    gettext_noop("%(count)d min"),
    _SECONDS,
)


def format_number(value: float) -> str:
    """The nearest whole number, with the thousands separators of the current language."""
    whole = round(value)
    return str(whole) if whole < 1000 else number_format(whole, force_grouping=True)


def format_duration(seconds: float, *, all_units: bool = False) -> str:
    """Such as "40 ms", "12 s", "1 h 5 min" or "3 d".

    Unless `all_units`, only the largest unit is shown, and the next one too if there are fewer than
    ten of the largest.
    """
    seconds = max(seconds, 0)
    if 0 < seconds < 0.9995:  # Any more would round to "1000 ms".
        return _("%(count)d ms") % {"count": max(1, round(seconds * 1000))}
    minutes, whole_seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    counts = (days, hours, minutes, whole_seconds)
    if not any(counts):
        return _(_SECONDS) % {"count": 0}
    parts = list(zip(counts, _UNITS, strict=True))
    if not all_units:
        largest = next(index for index, count in enumerate(counts) if count)
        parts = parts[largest : largest + (2 if counts[largest] < 10 else 1)]
    return " ".join(_(unit) % {"count": count} for count, unit in parts if count)


def format_relative_time(moment: datetime, now: datetime) -> str:
    """Such as "5 min ago" or "in 2 h"."""
    seconds = round(seconds_between(moment, now))
    if abs(seconds) >= 100:  # From here on, whole minutes are precise enough.
        seconds = round(seconds / 60) * 60
    if not seconds:
        return _("just now")
    phrase = _("%(duration)s ago") if seconds > 0 else _("in %(duration)s")
    return phrase % {"duration": format_duration(abs(seconds))}


def exact_time(moment: datetime) -> str:
    try:
        local = timezone.localtime(as_aware(moment))
    except OverflowError:  # In the local zone, the end of the year 9999 may be in the year 10000.
        local = moment
    return local.strftime("%Y-%m-%d %H:%M:%S %Z")


def format_timing(seconds: float | None) -> str:
    """A duration that is compared with others, so "1.4 s" is not rounded to "1 s"."""
    if seconds is None:
        return NO_VALUE
    if 0.9995 <= seconds < 9.95:
        return _("%(seconds)s s") % {"seconds": number_format(f"{seconds:.1f}")}
    return format_duration(seconds)


def format_percent(share: float | None) -> str:
    """Such as "35%" or "2.5%". Only none at all is "0%", and only the whole is "100%"."""
    if share is None:
        return NO_VALUE
    percent = 100 * share
    if 0 < percent < 0.1:
        digits = "<" + number_format("0.1")
    elif 0 < percent < 9.95 or 99 < percent < 100:
        digits = number_format(f"{min(percent, 99.9):.1f}")
    else:
        digits = format_number(percent)
    return _("%(number)s%%") % {"number": digits}
