"""The next ticks of a schedule, for a page to list."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from cronsim import CronSimError
from django.utils import timezone

from jobs.definition.recurrence import Cron, Recurrence

COUNT = 5


class UpcomingTick(NamedTuple):
    """One line of the list. A tick that is due comes as soon as a leader looks."""

    at: datetime
    is_due: bool


def upcoming_ticks(recurrence: Recurrence, first: datetime, now: datetime) -> list[UpcomingTick]:
    """They are in a cron expression's own zone. A tick that is overdue is taken to come now."""
    zone = recurrence.zone if isinstance(recurrence, Cron) else timezone.get_current_timezone()
    ticks: list[UpcomingTick] = []
    tick = first.astimezone(UTC)
    with suppress(
        OverflowError, CronSimError
    ):  # A rule may have no more ticks that Python can hold.
        while len(ticks) < COUNT:
            ticks.append(UpcomingTick(tick.astimezone(zone), tick <= now))
            tick = recurrence.next_tick(tick, max(tick, now))
    return ticks
