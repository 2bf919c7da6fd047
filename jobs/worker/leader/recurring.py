"""The leader's pass for recurring tasks."""

from __future__ import annotations

import math
from typing import Any

from django.utils.translation import gettext_lazy as _

from jobs.definition import registry
from jobs.definition.recurrence import Recurrence
from jobs.definition.tasks_api import Task
from jobs.enqueuing.new_job import Tick
from jobs.store import notify, schedules
from jobs.store.payload import encode_arguments
from jobs.store.schedules import ScheduleRow
from jobs.worker.leader import ticks
from jobs.worker.leader.base import Batches, MaintenancePass, PollNews


class Recurring(MaintenancePass):
    """Enqueues a job for each recurring task whose tick has come. `ticks` has the rules."""

    name = "recurring"
    description = _("enqueues recurring tasks when they are due")

    def on_poll(self, news: PollNews) -> float | None:
        return 0.0 if news.poll.run_requested else None

    def run(self) -> Batches:
        db, tasks = self.db, registry.recurring_tasks()
        if not tasks:
            return None
        paths = [path for task in tasks.values() for path in registry.paths_of(task)]
        schedules.record_starts(db, paths)
        rows = schedules.read(db, paths)
        failure: Exception | None = None
        needed_in = math.inf
        for path, task in tasks.items():
            recurrence, row = registry.options_of(task).recurrence, rows.get(path)
            assert recurrence
            is_current = (
                row and row.recurrence == str(recurrence) and not ticks.must_move_job(row, task)
            )
            if row and is_current and not ticks.can_tick(row):
                needed_in = min(needed_in, _seconds_until_needed(row))
                continue
            try:
                if (stored_as := registry.newest_path_among(task, rows)) is None:
                    first_tick = recurrence.first_tick(schedules.now(db), None)
                    schedules.add(db, path, str(recurrence), first_tick)
                with db.atomic():
                    changed = self._advance(task, recurrence, stored_as or path)
            except Exception as error:  # One schedule's error must not cost the others their ticks.
                failure = error
            else:
                needed_in = min(
                    needed_in, ticks.OVERDUE_DELAY if changed is None else ticks.CHANGED_DELAY
                )
                yield changed or 0
        if failure:
            raise failure
        return needed_in

    def _advance(self, task: Task[..., Any], recurrence: Recurrence, stored_as: str) -> int | None:
        """Bring one schedule up to date under its lock, and return how many ticks it had: 0 or 1.

        Returns None if the schedule or its job is locked. A tick that is due then stays due.
        """
        db, path = self.db, task.module_path
        if (row := schedules.lock(db, stored_as)) is None:
            return None
        if stored_as != path:
            schedules.rename(db, stored_as, path)
        if row.recurrence != str(recurrence):
            # A deploy has changed the rule. A tick that was missed under the old one still runs.
            if row.next_at > row.now:
                row = row._replace(next_at=recurrence.first_tick(row.now, row.last_at))
            schedules.change_recurrence(db, path, str(recurrence), row.next_at)
        if not ticks.follow_queue(db, row, task):
            return None
        return self._tick(task, recurrence, row) if ticks.can_tick(row) else 0

    def _tick(self, task: Task[..., Any], recurrence: Recurrence, row: ScheduleRow) -> int | None:
        db, job_id, now = self.db, row.job_id, row.now
        if job_id is None:
            [job_id], now = ticks.enqueue(db, [Tick(task, encode_arguments([], {}))])
        elif not ticks.let_job_stand_for_tick(db, row, task):
            return None
        schedules.record_tick(db, task.module_path, job_id, ticks.next_at(recurrence, row, now))
        notify.something_changed(db)
        return 1


def _seconds_until_needed(row: ScheduleRow) -> float:
    """Return when to look again at a schedule that cannot tick now."""
    check_at = ticks.check_at(row)
    return (check_at - row.now).total_seconds() if check_at else math.inf
