"""What an operator does to jobs, queues, tasks and schedules, in the caller's transaction."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from jobs.conf.values import named, short_text
from jobs.definition import registry
from jobs.definition.flavours import is_task
from jobs.definition.queue_names import check_queue_name
from jobs.definition.static_types import AnyTask
from jobs.definition.tasks_api import TaskResult
from jobs.store import (
    controlling,
    events,
    notify,
    schedules,
    stored_schedules,
    task_pauses,
)
from jobs.store.connection import CallerConnection
from jobs.store.payload import encode_result
from jobs.store.results import id_text_of, parse_job_id


def cancel(id: str | UUID | TaskResult[Any, Any]) -> bool:
    """Cancel an unfinished job, and return whether there was one. A running job is told to stop."""
    return bool(cancel_many([id_text_of(id, "cancel")]))


def retry(id: str | UUID | TaskResult[Any, Any]) -> bool:
    """Run a failed or cancelled job again, or make a job that waits for its time due now.

    Returns whether the job was in one of those states.
    """
    return bool(retry_many([id_text_of(id, "retry")], wakes_sleepers=True))


def send_event(job: str | UUID | TaskResult[Any, Any], name: str, payload: object = None) -> bool:
    """Give the job what its `wait_for_event` of this name waits for, now or when it gets there.

    Returns False if that name has had its event or its timeout, or the job is completed or gone.
    """
    job_id = parse_job_id(id_text_of(job, "send_event"))
    name, text = named("An event's name", short_text, name), encode_result(payload, "payload")
    return job_id is not None and events.send(CallerConnection(), job_id, name, text)


def pause(queue: str | None = None, *, task: AnyTask[..., Any] | str | None = None) -> None:
    """Stop all workers from starting the jobs of a queue, or of a task. Running jobs finish."""
    _check_queue_or_task("pause", queue, task)
    if queue is None:
        pause_task_as(task, "")
    else:
        pause_as(queue, "")


def resume(queue: str | None = None, *, task: AnyTask[..., Any] | str | None = None) -> None:
    """Let workers start the jobs of a queue, or of a task, again."""
    _check_queue_or_task("resume", queue, task)
    if queue is None:
        resume_task(task)
    else:
        check_queue_name(queue)
        db = CallerConnection()
        controlling.resume(db, queue)
        notify.something_changed(db)


def _check_queue_or_task(caller: str, queue: object, task: object) -> None:
    if is_task(queue):
        raise TypeError(f"To {caller} a task, write {caller}(task=...).")
    if queue is not None and task is not None:
        raise TypeError(f"{caller}() takes a queue or a task, but not both.")
    if queue is None and task is None:
        raise ValueError(f"{caller}() needs a queue's name, or task=... in its place.")


def cancel_many(ids: Iterable[str | UUID]) -> list[str]:
    """Return the ids of the jobs that were cancelled, or told to stop."""
    db = CallerConnection()
    with db.atomic():
        changed = controlling.cancel(db, _valid_ids(ids))
        if changed:
            notify.something_changed(db)
    return changed


def retry_many(ids: Iterable[str | UUID], *, wakes_sleepers: bool = False) -> list[str]:
    """Return the ids of those of the jobs that were retried."""
    db = CallerConnection()
    with db.atomic():
        if changed := controlling.retry(db, _valid_ids(ids), wakes_sleepers=wakes_sleepers):
            notify.something_changed(db)
    return changed


def pause_as(queue: str, by: str) -> None:
    """Pause the queue, and record who did it for the admin to show."""
    check_queue_name(queue)
    controlling.pause(CallerConnection(), queue, by)


def pause_task_as(task: object, by: str) -> str:
    """Pause a task that is given by itself or by a path, and return its present path."""
    paths, db = _paths_of(task), CallerConnection()
    task_pauses.pause(db, paths, by)
    notify.something_changed(db)
    return paths[-1]


def resume_task(task: object) -> bool:
    """Return whether the task was paused."""
    db = CallerConnection()
    if was_paused := task_pauses.resume(db, _paths_of(task)):
        notify.something_changed(db)
    return was_paused


def _paths_of(task: object) -> tuple[str, ...]:
    """A path need not be known here, since it may be that of a task which only workers have."""
    if is_task(task):
        return registry.paths_of(task)
    if not isinstance(task, str):
        raise TypeError(f"A task is given by itself or by its dotted path, not as {task!r:.80}.")
    path = task.strip()
    if "." not in path or not all(part.isidentifier() for part in path.split(".")):
        raise ValueError(f"A task's path is like 'shop.tasks.add', not {task!r:.80}.")
    known = registry.find(named("A task's path", short_text, path))
    return registry.paths_of(known) if known else (path,)


def run_stored_schedule(name: str) -> bool:
    """Ask the leader for a tick now, even if it is paused. Return whether the schedule exists."""
    db = CallerConnection()
    if exists := stored_schedules.request_run(db, name):
        notify.something_changed(db)
    return exists


def set_stored_schedule_paused(name: str, by: str | None) -> bool:
    """Pause it in the name of `by`, or resume it if that is None. Return whether it exists."""
    db = CallerConnection()
    if exists := stored_schedules.set_paused(db, name, by):
        notify.something_changed(db)
    return exists


def run_schedule(path: str) -> None:
    """Ask the leader to enqueue the recurring task now, even if its schedule is paused."""
    with _locked_schedule(path) as (db, name):
        schedules.request_run(db, name)
        notify.something_changed(db)


def pause_schedule(path: str, by: str) -> None:
    with _locked_schedule(path) as (db, name):
        schedules.set_paused(db, name, by)


def resume_schedule(path: str) -> None:
    with _locked_schedule(path) as (db, name):
        schedules.set_paused(db, name, None)


@contextmanager
def _locked_schedule(path: str) -> Iterator[tuple[CallerConnection, str]]:
    """Give the name of the schedule's row, which the leader cannot change until the block ends.

    Until a leader has run this code, a new schedule has no row and a renamed one has its old name.
    """
    task = registry.recurring_tasks().get(path)
    recurrence = task and registry.options_of(task).recurrence
    if not (task and recurrence):
        raise ValueError(f"{path} is not a recurring task.")
    db = CallerConnection()
    with db.atomic():
        name = registry.newest_path_among(task, schedules.lock_all(db, registry.paths_of(task)))
        if name is None:
            schedules.add(db, path, str(recurrence), recurrence.first_tick(schedules.now(db), None))
        yield db, name or path


def _valid_ids(ids: Iterable[str | UUID]) -> list[str]:
    return [job_id for value in ids if (job_id := parse_job_id(value))]
