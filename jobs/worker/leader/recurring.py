"""The leader's pass for recurring tasks."""

from __future__ import annotations

import math
from typing import Any

from django.utils.translation import gettext_lazy as _

from jobs.definition import registry
from jobs.definition.recurrence import Recurrence
from jobs.definition.tasks_api import Task
from jobs.enqueuing import pipeline
from jobs.enqueuing.new_job import NewJob
from jobs.store import notify, schedules
from jobs.store.payload import encode_arguments
from jobs.store.schedules import ScheduleRow
from jobs.store.states import FINISHED
from jobs.worker.leader.base import Batches, MaintenancePass, PollNews

# While a tick waits for the schedule's previous job to end, the pass looks this often.
OVERDUE_DELAY = 0.5
# After changing a schedule, the pass runs again this soon, to read when it is next due.
CHANGED_DELAY = 0.05


class Recurring(MaintenancePass):
    """Enqueues a job for each recurring task whose tick has come.

    A schedule has at most one unfinished job. If its job has not started, or waits for a retry,
    that job stands for the new tick too. If it is running, the tick waits until it has ended.
    """

    name = "recurring"
    description = _("enqueues recurring tasks when they are due")

    def on_poll(self, news: PollNews) -> float | None:
        return 0.0 if news.poll.run_requested else None

    def run(self) -> Batches:
        db, tasks = self.db, registry.recurring_tasks()
        rows = schedules.read(db, list(tasks)) if tasks else {}
        failure: Exception | None = None
        needed_in = math.inf
        for path, task in tasks.items():
            recurrence, row = registry.options_of(task).recurrence, rows.get(path)
            assert recurrence
            if row and row.recurrence == str(recurrence) and not _can_tick(row):
                needed_in = min(needed_in, _seconds_until_needed(row))
                continue
            try:
                if row is None:
                    first_tick = recurrence.first_tick(schedules.now(db), None)
                    schedules.add(db, path, str(recurrence), first_tick)
                ticked = self._advance(task, recurrence)
            except Exception as error:  # One schedule's error must not cost the others their ticks.
                failure = error
            else:
                needed_in = min(needed_in, CHANGED_DELAY)
                yield ticked
        if failure:
            raise failure
        return needed_in

    def _advance(self, task: Task[..., Any], recurrence: Recurrence) -> bool:
        """Bring one schedule up to date under its lock, and return whether it had a tick."""
        db, path = self.db, task.module_path
        with db.atomic():
            if (row := schedules.lock(db, path)) is None:
                return False
            if row.recurrence != str(recurrence):
                # A deploy has changed the rule. A tick that was missed under the old one still
                # runs.
                if row.next_at > row.now:
                    row = row._replace(next_at=recurrence.first_tick(row.now, row.last_at))
                schedules.change_recurrence(db, path, str(recurrence), row.next_at)
            if not _can_tick(row):
                return False
            job_id, now = row.job_id, row.now
            if not job_id or row.job_state in (None, *FINISHED):
                job = NewJob(task, encode_arguments([], {}))
                # It is not announced, so that no signal receiver runs inside the supervisor.
                enqueued = pipeline.enqueue(db, task.get_backend(), [job], announce=False)
                # The job stands for every tick up to the moment at which it was written.
                job_id, now = enqueued.results[0].id, schedules.utc(enqueued.at)
            # "Run now" before the next tick leaves that tick where it is.
            next_at = recurrence.next_tick(row.next_at, now) if row.next_at <= now else row.next_at
            schedules.record_tick(db, path, job_id, next_at)
            notify.something_changed(db)
        return True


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
