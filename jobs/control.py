"""What an operator does to jobs, queues and schedules. All of it joins the caller's transaction."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from jobs.attempt.results import id_text_of, parse_job_id
from jobs.definition import registry
from jobs.definition.queue_names import check_queue_name
from jobs.definition.tasks_api import TaskResult
from jobs.store import controlling, notify, schedules, workflows
from jobs.store.connection import CallerConnection, run_all_batches


def cancel(id: str | UUID | TaskResult[Any, Any]) -> bool:
    """Cancel an unfinished job, and return whether there was one. A running job is told to stop."""
    return bool(cancel_many([id_text_of(id, "cancel")]))


def retry(id: str | UUID | TaskResult[Any, Any]) -> bool:
    """Run a failed or cancelled job again, or make a job that waits for its time due now.

    Returns whether the job was in one of those states.
    """
    return bool(retry_many([id_text_of(id, "retry")]))


def pause(queue: str) -> None:
    """Stop all workers from starting the queue's jobs. Running jobs finish."""
    pause_as(queue, "")


def resume(queue: str) -> None:
    """Let workers start the queue's jobs again."""
    check_queue_name(queue)
    db = CallerConnection()
    controlling.resume(db, queue)
    notify.something_changed(db)


def cancel_many(ids: Iterable[str | UUID]) -> list[str]:
    """Return the ids of the jobs that were cancelled, or told to stop."""
    db = CallerConnection()
    with db.atomic():
        changed, with_dependents = controlling.cancel(db, _valid_ids(ids))
        run_all_batches(workflows.release_dependents(db, with_dependents))
        if changed:
            notify.something_changed(db)
    return changed


def retry_many(ids: Iterable[str | UUID]) -> list[str]:
    """Return the ids of the jobs that were retried."""
    db = CallerConnection()
    if changed := controlling.retry(db, _valid_ids(ids)):
        notify.something_changed(db)
    return changed


def pause_as(queue: str, by: str) -> None:
    """Pause the queue, and record who did it for the admin to show."""
    check_queue_name(queue)
    controlling.pause(CallerConnection(), queue, by)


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
