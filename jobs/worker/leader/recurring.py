"""The leader's pass for recurring tasks."""

from __future__ import annotations

import math
from typing import Any

from django.utils.translation import gettext_lazy as _

from jobs.definition import registry
from jobs.definition.recurrence import Recurrence
from jobs.definition.tasks_api import Task
from jobs.enqueuing import pipeline
from jobs.enqueuing.new_job import Tick
from jobs.store import notify, schedules
from jobs.store.payload import encode_arguments
from jobs.store.schedules import ScheduleRow
from jobs.worker.leader.base import Batches, MaintenancePass, PollNews

# While a tick waits for a lock, or for the previous job to end, the pass looks this often.
OVERDUE_DELAY = 0.5
# After changing a schedule, the pass runs again this soon, to read when it is next due.
CHANGED_DELAY = 0.05


class Recurring(MaintenancePass):
    """Enqueues a job for each recurring task whose tick has come.

    A schedule has at most one unfinished job. If that job is running, the tick waits until it has
    ended. Otherwise it stands for the new tick too. It is the schedule's own job, so the pass
    clears its way: it moves the job to the task's queue, and ends its wait for a retry.
    """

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
            is_current = row and row.recurrence == str(recurrence) and not _must_move_job(row, task)
            if row and is_current and not _can_tick(row):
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
                needed_in = min(needed_in, OVERDUE_DELAY if changed is None else CHANGED_DELAY)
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
        if _must_move_job(row, task):
            if not schedules.move_job(db, row, task.queue_name):
                return None
            notify.something_changed(db)
        return self._tick(task, recurrence, row) if _can_tick(row) else 0

    def _tick(self, task: Task[..., Any], recurrence: Recurrence, row: ScheduleRow) -> int | None:
        db, job_id, now = self.db, row.job_id, row.now
        if job_id is None:
            # It is not announced, so that no signal receiver runs inside the supervisor.
            tick = Tick(task, encode_arguments([], {}))
            enqueued = pipeline.enqueue(db, task.get_backend(), [tick], announce=False)
            # The job stands for every tick up to the moment at which it was written.
            job_id, now = enqueued.results[0].id, schedules.utc(enqueued.at)
        elif not self._let_job_stand_for_tick(task, row):
            return None
        # "Run now" before the next tick leaves that tick where it is.
        next_at = recurrence.next_tick(row.next_at, now) if row.next_at <= now else row.next_at
        schedules.record_tick(db, task.module_path, job_id, next_at)
        notify.something_changed(db)
        return 1

    def _let_job_stand_for_tick(self, task: Task[..., Any], row: ScheduleRow) -> bool:
        """Return False if the schedule's job is locked or has changed."""
        expires = registry.options_of(task).expires
        if expires and not schedules.renew_expiry(self.db, row, expires):
            return False
        return not _must_end_wait(row) or schedules.make_job_due(self.db, row)


def _must_move_job(row: ScheduleRow, task: Task[..., Any]) -> bool:
    """A deploy has given the task another queue, and the old one may never be served again."""
    return row.job_state not in (None, "running") and row.job_queue != task.queue_name


def _must_end_wait(row: ScheduleRow) -> bool:
    """A snooze is the task's own wish, as after `Retry-After`, so only an operator overrules it."""
    return row.job_state == "retryable" or (row.job_state == "scheduled" and row.run_requested)


def _can_tick(row: ScheduleRow) -> bool:
    is_due = row.run_requested or (not row.paused and row.next_at <= row.now)
    return is_due and row.job_state != "running"


def _seconds_until_needed(row: ScheduleRow) -> float:
    """Return when to look again at a schedule that cannot tick now."""
    if row.run_requested:
        return OVERDUE_DELAY
    if row.paused:
        return math.inf
    due_in = (row.next_at - row.now).total_seconds()
    return due_in if due_in > 0 else OVERDUE_DELAY
