"""When a schedule is due. Each time at which it is due is called a *tick*."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from django.conf import settings

from jobs.conf.values import named, period, plain_text

NICKNAMES = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}


@dataclass(frozen=True)
class Every:
    """A fixed period between ticks. Its text is stored, so that the leader can see it change."""

    period: timedelta

    def __str__(self) -> str:
        return f"every {self.period}"

    def first_tick(self, now: datetime, last: datetime | None) -> datetime:
        """Return the first tick of a schedule that is new, or `last` ran under another rule."""
        return last + self.period if last else now

    def next_tick(self, tick: datetime, now: datetime) -> datetime:
        """Return the tick after `tick`, whose job is being enqueued at `now`."""
        # Counting from the tick keeps one late run from shifting all later ones. But after a long
        # delay, it would put the next run too close or in the past, so then we count from now.
        return (tick if now - tick < self.period / 2 else now) + self.period


@dataclass(frozen=True)
class Cron:
    """A cron expression in a time zone. It has the same methods as `Every`."""

    expression: str
    zone: ZoneInfo

    @classmethod
    def parse(cls, expression: object, zone_name: str | None) -> "Cron":
        if not isinstance(expression, str):
            raise ValueError(f"must be a string such as '30 2 * * *', not {expression!r}")
        name = settings.TIME_ZONE if zone_name is None else zone_name
        try:
            zone = ZoneInfo(str(name))
        except (KeyError, ValueError, OSError):
            raise ValueError(f"names the unknown time zone {name!r}") from None
        cron = cls(NICKNAMES.get(expression.strip().lower(), " ".join(expression.split())), zone)
        try:
            cron._tick_after(datetime.now(UTC))
        except CronSimError as error:
            raise ValueError(f"{expression!r} is not a cron expression ({error})") from None
        return cron

    def __str__(self) -> str:
        return f"{self.expression} ({self.zone.key})"

    def first_tick(self, now: datetime, last: datetime | None) -> datetime:
        return self._tick_after(now)

    def next_tick(self, tick: datetime, now: datetime) -> datetime:
        return self._tick_after(now)

    def _tick_after(self, moment: datetime) -> datetime:
        for local in CronSim(self.expression, moment.astimezone(self.zone)):
            # In the hour that repeats when the clocks go back, CronSim may first offer a past time.
            if (tick := local.astimezone(UTC)) > moment:
                return tick
        raise CronSimError("it never comes due")


Recurrence = Every | Cron


def read_recurrence(every: object, cron: object, zone: Any) -> Recurrence | None:
    """Read the three options, or raise ValueError with a phrase that starts with one's name."""
    if every is not None and cron is not None:
        raise ValueError("every and cron exclude each other")
    if cron is not None:
        zone_name = plain_text(zone) if isinstance(zone, str) else zone
        return named("cron", partial(Cron.parse, zone_name=zone_name), cron)
    if zone is not None:
        raise ValueError("cron_timezone needs cron")
    if every is None:
        return None
    if not (span := timedelta(seconds=named("every", period, every))):
        raise ValueError(f"every must be at least a microsecond, not {every!r}")
    return Every(span)
