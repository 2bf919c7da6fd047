"""The leader's pass for stored schedules."""

from __future__ import annotations

import logging
import time
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

from django.utils.translation import gettext_lazy as _

from jobs.conf.logs import one_line
from jobs.conf.options import backend_alias
from jobs.definition import registry
from jobs.definition.recurrence import Recurrence, read_recurrence
from jobs.definition.tasks_api import Task
from jobs.enqueuing.new_job import Tick
from jobs.enqueuing.rows import build_rows
from jobs.store import notify, stored_schedules
from jobs.store.errors import Outage, may_concern_one_row
from jobs.store.payload import clean_text
from jobs.store.stored_schedules import Advance, DueSchedule, StoredCall, Timing
from jobs.worker.leader import ticks
from jobs.worker.leader.base import Batches, MaintenancePass, PollNews

logger = logging.getLogger("jobs.worker")

RETRY_BROKEN_AFTER = 30.0

SCHEDULES_AT_ONCE = 500
# A batch ends early if its key functions have taken this many seconds, so other passes get a turn.
LONGEST_PREPARATION = 0.2


class _Prepared(NamedTuple):
    """A schedule's call, with its task and, if it needs a new job, the tick whose row is built."""

    call: StoredCall
    task: Task[..., Any] | None
    tick: Tick | None


class StoredSchedules(MaintenancePass):
    """Enqueues a job for each stored schedule whose tick has come. `ticks` has the rules.

    It first runs the project's code, which is the tasks' key functions, for each schedule by itself
    and with no transaction open. It then enqueues hundreds of ticks in one transaction. If the
    database refuses them, it halves them until it has found the ones at fault. A schedule that
    fails in either step keeps the error in its row, and its tick stays due.
    """

    name = "schedules"
    description = _("enqueues stored schedules when they are due")

    @property
    def interval(self) -> float:
        return 60.0  # The poll says when it is needed sooner.

    def on_poll(self, news: PollNews) -> float | None:
        return news.poll.next_stored_schedule_in

    def run(self) -> Batches:
        while True:
            names, next_in = stored_schedules.due_names(self.db, SCHEDULES_AT_ONCE)
            if not names:
                # If one is due all the same, someone else has it locked.
                return next_in if next_in is None or next_in > 0 else ticks.OVERDUE_DELAY
            yield from self._advance_or_blame(batch := self._prepare(names))
            if len(batch) == len(names) < SCHEDULES_AT_ONCE:
                return ticks.CHANGED_DELAY

    def _prepare(self, names: list[str]) -> dict[str, _Prepared]:
        batch, stop_at = {}, time.monotonic() + LONGEST_PREPARATION
        with ticks.closing_new_connections():
            for schedule in stored_schedules.read(self.db, names):
                try:
                    batch[schedule.name] = self._prepare_one(schedule)
                except Outage:
                    raise
                except Exception as error:
                    self._blame(schedule.name, error)
                if time.monotonic() > stop_at:
                    break
        return batch

    def _prepare_one(self, schedule: DueSchedule) -> _Prepared:
        call = schedule.call
        if not ticks.can_tick(schedule.row):
            return _Prepared(call, None, None)
        task = _task_of(call)
        if schedule.row.job_id:
            return _Prepared(call, task, None)
        tick = Tick(task, call.arguments)
        tick.meta, tick.fair_key, tick.scope = call.meta, call.fair_key, call.scope
        [tick.row] = build_rows(self.db, [tick])
        return _Prepared(call, task, tick)

    def _advance_or_blame(self, batch: dict[str, _Prepared]) -> Iterator[int]:
        try:
            with self.db.atomic():
                ticked = self._advance(batch)
        except Exception as error:
            if not (batch and may_concern_one_row(error)):
                raise
            if len(batch) == 1:
                self._blame(next(iter(batch)), error)
                yield 0
                return
        else:
            yield ticked
            return
        items, middle = list(batch.items()), len(batch) // 2
        yield from self._advance_or_blame(dict(items[:middle]))
        yield from self._advance_or_blame(dict(items[middle:]))

    def _blame(self, name: str, error: Exception) -> None:
        cause = clean_text(" ".join([one_line(error), *getattr(error, "__notes__", ())]), 500)
        if stored_schedules.record_error(self.db, name, cause, RETRY_BROKEN_AFTER):
            # The error's text may repeat a secret from the arguments, so only the admin shows it.
            line = "The stored schedule %r cannot be enqueued (%s), and will be tried again."
            logger.error(line, name, type(error).__name__)

    def _advance(self, batch: dict[str, _Prepared]) -> int:
        """Bring the schedules up to date under their locks, and return how many of them ticked."""
        db, advances = self.db, []
        new: list[tuple[DueSchedule, Tick]] = []
        for schedule in stored_schedules.lock(db, list(batch)):
            row, (call, task, tick) = schedule.row, batch[schedule.name]
            if not ticks.can_tick(row):
                advances.append(Advance(schedule.name, ticks.check_at(row)))
            elif call != schedule.call or not task or not (tick or row.job_id):
                continue  # It has changed since it was prepared, and stays due for the next batch.
            elif tick and not row.job_id:
                new.append((schedule, tick))
            elif ticks.follow_queue(db, row, task) and ticks.let_job_stand_for_tick(db, row, task):
                advances.append(_after_tick(schedule, str(row.job_id), row.now))
            else:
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


def _after_tick(schedule: DueSchedule, job_id: str, now: datetime) -> Advance:
    next_at = ticks.next_at(_recurrence_of(schedule.timing), schedule.row, now)
    return Advance(schedule.name, None if schedule.row.paused else next_at, job_id, next_at)


@lru_cache(maxsize=1024)
def _recurrence_of(timing: Timing) -> Recurrence:
    recurrence = read_recurrence(*timing)
    assert recurrence
    return recurrence
