"""Numbers and durations as people read them."""

from django.utils.formats import number_format
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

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
