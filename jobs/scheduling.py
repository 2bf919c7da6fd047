"""`schedule` and `unschedule`: schedules that are stored as data, such as one for each customer."""

from __future__ import annotations

from datetime import timedelta
from typing import Any

from jobs.conf.values import named, short_text
from jobs.definition import registry
from jobs.definition.recurrence import Cron, Recurrence, read_recurrence
from jobs.enqueuing.base_backend import BaseQueueBackend
from jobs.enqueuing.new_job import Tick
from jobs.enqueuing.outgoing import show_to_middleware
from jobs.enqueuing.prepared import Prepared
from jobs.enqueuing.rows import build_rows
from jobs.store import notify, schedules, stored_schedules
from jobs.store.connection import CallerConnection
from jobs.store.stored_schedules import StoredCall, Timing


def schedule(
    name: str,
    prepared: Prepared[Any],
    *,
    cron: str | None = None,
    every: timedelta | float | None = None,
    cron_timezone: str | None = None,
) -> None:
    """Have this call enqueued at each tick, in place of any schedule of that name.

    The schedule is stored in the caller's transaction.
    """
    name = _read_name(name)
    try:
        recurrence = read_recurrence(every, cron, cron_timezone)
        if recurrence is None:
            raise ValueError("it needs cron or every")
    except ValueError as error:
        raise ValueError(f"The schedule {name!r}: {error}.") from None
    save_schedule(name, prepared, recurrence)


def save_schedule(name: str, prepared: Prepared[Any], recurrence: Recurrence) -> bool:
    """Take a name and a rule that have been checked, and return whether the name is new."""
    db, call = _read_call(prepared)
    first_tick = recurrence.first_tick(schedules.now(db), None)
    is_new = stored_schedules.save(db, name, call, _timing_of(recurrence), first_tick)
    notify.something_changed(db)
    return is_new


def unschedule(name: str) -> bool:
    """Delete the schedule, and return whether there was one. A job that it has made still runs."""
    return stored_schedules.delete(CallerConnection(), _read_name(name))


def _read_name(name: object) -> str:
    return named("A schedule's name", short_text, name)


def _timing_of(recurrence: Recurrence) -> Timing:
    if isinstance(recurrence, Cron):
        return Timing(None, recurrence.expression, recurrence.zone.key)
    return Timing(recurrence.period.total_seconds(), None, None)


def _read_call(prepared: object) -> tuple[CallerConnection, StoredCall]:
    """Check all that an enqueue would, so that a mistake shows now and not at the first tick."""
    if not isinstance(prepared, Prepared):
        raise TypeError(f"schedule() takes what prepare() returns, not {prepared!r:.80}.")
    task = prepared._task
    if prepared._upstream or task.run_after is not None:
        raise ValueError("A schedule says when its jobs run, so it takes no after() or run_after.")
    if not isinstance(backend := task.get_backend(), BaseQueueBackend):
        raise ValueError(f"{task.module_path} cannot be scheduled: it uses another backend.")
    backend.validate_task(task)
    db, tick = backend.caller_connection(), Tick(task, prepared._encoded_arguments())
    show_to_middleware([tick], None)
    build_rows(db, [tick])
    defined = registry.as_defined(task)
    return db, StoredCall(
        task.module_path,
        tick.arguments,
        tick.meta,
        tick.fair_key,
        tick.scope,
        queue=None if task.queue_name == defined.queue_name else task.queue_name,
        priority=None if task.priority == defined.priority else task.priority,
    )
