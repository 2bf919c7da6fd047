"""What a tick does, be it of a recurring task or of a stored schedule.

A schedule has at most one unfinished job. If that job is running, the tick waits until it has
ended. Otherwise it stands for the new tick too. It is the schedule's own job, so the leader clears
its way: it moves the job to the task's queue, and ends its wait for a retry.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any

from django.db import connections

from jobs.definition import registry
from jobs.definition.recurrence import Recurrence
from jobs.definition.tasks_api import Task
from jobs.enqueuing import pipeline
from jobs.enqueuing.new_job import Tick
from jobs.store import notify, schedules
from jobs.store.connection import Connection
from jobs.store.schedules import ScheduleRow

# While a tick waits for a lock, or for the previous job to end, the leader looks this often.
OVERDUE_DELAY = 0.5
# After changing a schedule, the pass runs again this soon, to read when it is next due.
CHANGED_DELAY = 0.05


def can_tick(row: ScheduleRow) -> bool:
    is_due = row.run_requested or (not row.paused and row.next_at <= row.now)
    return is_due and row.job_state != "running"


def check_at(row: ScheduleRow) -> datetime | None:
    """Return when to look again at a schedule that does not tick now."""
    if row.run_requested or (not row.paused and row.next_at <= row.now):
        return row.now + timedelta(seconds=OVERDUE_DELAY)
    return None if row.paused else row.next_at


def next_at(recurrence: Recurrence, row: ScheduleRow, now: datetime) -> datetime:
    """Return the tick after this one. "Run now" before the next tick leaves that where it is."""
    return recurrence.next_tick(row.next_at, now) if row.next_at <= now else row.next_at


def enqueue(db: Connection, ticks: Sequence[Tick]) -> tuple[list[str], datetime]:
    """Return the id of each tick's job, and the moment up to which those jobs stand for ticks."""
    with closing_new_connections():
        # They are not announced, so that no signal receiver runs inside the supervisor.
        enqueued = pipeline.enqueue(db, ticks[0].task.get_backend(), ticks, announce=False)
    return [result.id for result in enqueued.results], schedules.utc(enqueued.at)


def must_move_job(row: ScheduleRow, task: Task[..., Any]) -> bool:
    """A deploy has given the task another queue, and the old one may never be served again."""
    return row.job_state not in (None, "running") and row.job_queue != task.queue_name


def follow_queue(db: Connection, row: ScheduleRow, task: Task[..., Any]) -> bool:
    """Move the schedule's job if need be. Return False if it is locked or has changed."""
    if must_move_job(row, task):
        if not schedules.move_job(db, row, task.queue_name):
            return False
        notify.something_changed(db)
    return True


def let_job_stand_for_tick(db: Connection, row: ScheduleRow, task: Task[..., Any]) -> bool:
    """Return False if the schedule's job is locked or has changed."""
    expires = registry.options_of(task).expires
    if expires and not schedules.renew_expiry(db, row, expires):
        return False
    return not _must_end_wait(row) or schedules.make_job_due(db, row)


def _must_end_wait(row: ScheduleRow) -> bool:
    """A snooze is the task's own wish, as after `Retry-After`, so only an operator overrules it.

    A sleep is part of the job's work, and no tick ends it.
    """
    if row.job_is_suspended:
        return False
    return row.job_state == "retryable" or (row.job_state == "scheduled" and row.run_requested)


@contextmanager
def closing_new_connections() -> Iterator[None]:
    """A task's key or limit function may use the ORM, and nothing else would close its connection.

    It would be kept for the life of the worker, and stay broken after the database has restarted.
    """
    were_open = [each for each in connections.all(initialized_only=True) if each.connection]
    try:
        yield
    finally:
        for each in connections.all(initialized_only=True):
            if each not in were_open:
                each.close()
