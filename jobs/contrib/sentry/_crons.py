"""A recurring task's check-ins with its cron monitor in Sentry."""

from __future__ import annotations

import hashlib
import math
import re
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from uuid import UUID, uuid5

from sentry_sdk.crons import capture_checkin

from jobs.attempt.policy import AttemptPolicy
from jobs.conf.options import current_options
from jobs.definition import registry
from jobs.definition.recurrence import Cron, Recurrence
from jobs.store.payload import decode
from jobs.store.rows import JobRow

MINUTE = timedelta(minutes=1)
# These two limits are Sentry's.
LONGEST_SLUG = 50
LONGEST_RUNTIME = timedelta(days=28)


@dataclass(frozen=True)
class CheckIn:
    """One run of a recurring task, from its start until it completes or fails."""

    slug: str
    id: str
    monitor: Any  # The settings from which Sentry makes the monitor, or updates it.

    @classmethod
    def of(cls, row: JobRow) -> CheckIn | None:
        """Return None unless the job is the call that a schedule makes, which has no arguments."""
        if (task := registry.find(row.task)) is None:
            return None
        options = registry.options_of(task)
        monitor = options.recurrence and _monitor_for(options.recurrence)
        if not monitor or any(decode(row.arguments)):
            return None
        timeout = AttemptPolicy.of(options, current_options()).timeout
        monitor["max_runtime"] = math.ceil(min(timeout, LONGEST_RUNTIME.total_seconds()) / 60)
        # Any process can work this id out. So a run that is resumed after a snooze, a shutdown or a
        # crash ends the check-in that it began, which Sentry would otherwise see time out.
        id = uuid5(UUID(row.id), str(row.failures)).hex
        return cls(_slug_for(task.module_path), id, monitor)

    def begin(self) -> None:
        capture_checkin(self.slug, self.id, "in_progress", monitor_config=self.monitor)

    def end(self, *, is_ok: bool) -> None:
        capture_checkin(self.slug, self.id, "ok" if is_ok else "error", monitor_config=self.monitor)


def _monitor_for(recurrence: Recurrence) -> dict[str, Any] | None:
    """Sentry counts in minutes, so a task that runs more often than that gets no monitor."""
    if isinstance(recurrence, Cron):
        fields = recurrence.expression.split()
        if len(fields) == 6 and not fields.pop(0).isdecimal():  # The first of six is the second.
            return None
        schedule = {"type": "crontab", "value": " ".join(fields)}
        return {"schedule": schedule, "timezone": recurrence.zone.key}
    if recurrence.period < MINUTE:
        return None
    minutes = math.ceil(recurrence.period / MINUTE)
    return {"schedule": {"type": "interval", "value": minutes, "unit": "minute"}}


def _slug_for(path: str) -> str:
    """A path that does not fit a slug keeps its end, and a hash that tells it from the others."""
    slug = re.sub(r"[^a-z0-9_]+", "-", path.lower()).strip("-_")
    if len(slug) <= LONGEST_SLUG and path.isascii():
        return slug
    digest = hashlib.sha256(path.encode()).hexdigest()[:8]
    return f"{slug[-(LONGEST_SLUG - len(digest) - 1) :]}-{digest}".lstrip("-_")
