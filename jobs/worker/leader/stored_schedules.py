"""The leader's pass for stored schedules."""

from __future__ import annotations

import logging
import time
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from typing import Any

from django.utils.translation import gettext_lazy as _

from jobs.conf.logs import one_line
from jobs.conf.options import backend_alias
from jobs.definition import registry
from jobs.definition.recurrence import Recurrence, read_recurrence
from jobs.definition.tasks_api import Task
from jobs.enqueuing.new_job import Tick
from jobs.store import notify, stored_schedules
from jobs.store.errors import may_concern_one_row
from jobs.store.payload import clean_text
from jobs.store.stored_schedules import Advance, DueSchedule, StoredCall, Timing
from jobs.worker.leader import ticks
from jobs.worker.leader.base import Batches, MaintenancePass, PollNews

logger = logging.getLogger("jobs.worker")

RETRY_BROKEN_AFTER = 30.0

LARGEST_BATCH = 500
# The tasks' key functions run while a batch's transaction is open, and the server ends one that
# stays idle for some seconds. So the batches grow only for as long as they are this quick.
QUICK_BATCH = 0.5


class StoredSchedules(MaintenancePass):
    """Enqueues a job for each stored schedule whose tick has come. `ticks` has the rules.

    It does hundreds in one transaction. If that fails, it halves them until it has found the ones
    at fault. Those keep their error in their row, and their tick stays due.
    """

    name = "schedules"
    description = _("enqueues stored schedules when they are due")

    @property
    def interval(self) -> float:
        return 60.0  # The poll says when it is needed sooner.

    def on_poll(self, news: PollNews) -> float | None:
        return news.poll.next_stored_schedule_in

    def run(self) -> Batches:
        batch_size = 1
        while True:
            names, next_in = stored_schedules.due_names(self.db, batch_size)
            if not names:
                # If one is due all the same, someone else has it locked.
                return next_in if next_in is None or next_in > 0 else ticks.OVERDUE_DELAY
            began_at = time.monotonic()
            yield from self._advance_or_blame(names)
            if len(names) < batch_size:
                return ticks.CHANGED_DELAY
            if time.monotonic() - began_at < QUICK_BATCH:
                batch_size = min(2 * batch_size, LARGEST_BATCH)

    def _advance_or_blame(self, names: list[str]) -> Iterator[int]:
        try:
            with self.db.atomic():
                ticked = self._advance(names)
        except Exception as error:
            if not may_concern_one_row(error):
                raise
            if len(names) == 1:
                self._blame(names[0], error)
                yield 0
                return
        else:
            yield ticked
            return
        middle = len(names) // 2
        yield from self._advance_or_blame(names[:middle])
        yield from self._advance_or_blame(names[middle:])

    def _blame(self, name: str, error: Exception) -> None:
        cause = clean_text(" ".join([one_line(error), *getattr(error, "__notes__", ())]), 500)
        if stored_schedules.record_error(self.db, name, cause, RETRY_BROKEN_AFTER):
            # The error's text may repeat a secret from the arguments, so only the admin shows it.
            line = "The stored schedule %r cannot be enqueued (%s), and will be tried again."
            logger.error(line, name, type(error).__name__)

    def _advance(self, names: list[str]) -> int:
        """Bring the schedules up to date under their locks, and return how many of them ticked."""
        db, advances = self.db, []
        new: list[tuple[DueSchedule, Tick]] = []
        for schedule in stored_schedules.lock(db, names):
            row = schedule.row
            if ticks.can_tick(row):
                task = _task_of(schedule.call)
                if row.job_id is None:
                    new.append((schedule, _tick_of(task, schedule.call)))
                    continue
                if ticks.follow_queue(db, row, task) and ticks.let_job_stand_for_tick(
                    db, row, task
                ):
                    advances.append(_after_tick(schedule, row.job_id, row.now))
                    continue
            advances.append(Advance(schedule.name, ticks.check_at(row)))
        if new:
            ids, now = ticks.enqueue(db, [tick for _, tick in new])
            for (schedule, _tick), id in zip(new, ids, strict=True):
                advances.append(_after_tick(schedule, id, now))
        stored_schedules.advance(db, advances)
        if ticked := sum(each.job_id is not None for each in advances):
            notify.something_changed(db)
        return ticked


def _task_of(call: StoredCall) -> Task[..., Any]:
    task, alias = registry.resolve(call.task), backend_alias()
    if call.queue is None and call.priority is None and task.backend == alias:
        return task
    return task.using(queue_name=call.queue, priority=call.priority, backend=alias)


def _tick_of(task: Task[..., Any], call: StoredCall) -> Tick:
    tick = Tick(task, call.arguments)
    tick.meta, tick.fair_key, tick.scope = call.meta, call.fair_key, call.scope
    return tick


def _after_tick(schedule: DueSchedule, job_id: str, now: datetime) -> Advance:
    next_at = ticks.next_at(_recurrence_of(schedule.timing), schedule.row, now)
    return Advance(schedule.name, None if schedule.row.paused else next_at, job_id, next_at)


@lru_cache(maxsize=1024)
def _recurrence_of(timing: Timing) -> Recurrence:
    recurrence = read_recurrence(*timing)
    assert recurrence
    return recurrence
