"""The database's clock. It wrote every time in the queue's tables, so ages are measured by it."""

from datetime import UTC, datetime

from django.utils import timezone

from jobs.reports.sql import fetch_all


def database_now() -> datetime:
    [(timestamp,)] = fetch_all("SELECT extract(epoch FROM statement_timestamp())::float8")
    return datetime.fromtimestamp(timestamp, UTC)


def as_aware(moment: datetime) -> datetime:
    """Adds the time zone if it is missing. Without USE_TZ, Django reads times in TIME_ZONE."""
    if timezone.is_aware(moment):
        return moment
    return timezone.make_aware(moment, timezone.get_default_timezone())


def seconds_between(earlier: datetime, later: datetime) -> float:
    return as_aware(later).timestamp() - as_aware(earlier).timestamp()
