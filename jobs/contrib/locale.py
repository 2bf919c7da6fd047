"""Middleware that runs a job in the language and the time zone in which it was enqueued."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime, tzinfo
from zoneinfo import ZoneInfo

from django.utils import timezone, translation

from jobs.attempt.current import CurrentJob
from jobs.definition.middleware import Middleware
from jobs.enqueuing.outgoing import OutgoingJob


class LocaleMiddleware(Middleware):
    """Keeps `language` and `time_zone` in a job's `meta`. A job without them gets the defaults."""

    def on_enqueue(self, job: OutgoingJob) -> None:
        job.meta["language"] = translation.get_language()
        job.meta["time_zone"] = _name_or_minutes(timezone.get_current_timezone())

    @contextmanager
    def around_attempt(self, job: CurrentJob) -> Iterator[None]:
        with ExitStack() as stack:
            if "language" in job.meta:  # It is None where translation was switched off.
                stack.enter_context(translation.override(job.meta["language"]))
            if (zone := job.meta.get("time_zone")) is not None:
                is_name = isinstance(zone, str)
                stack.enter_context(
                    timezone.override(zone if is_name else timezone.get_fixed_timezone(zone))
                )
            yield


def _name_or_minutes(zone: tzinfo) -> str | int:
    """A fixed offset has no name by which a worker could find it, so its minutes are kept."""
    if isinstance(zone, ZoneInfo) and zone.key:
        return zone.key
    offset = datetime.now(zone).utcoffset()
    return round(offset.total_seconds() / 60) if offset else 0
