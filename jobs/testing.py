"""Run and inspect jobs in a test, inside the test's transaction and with no worker."""

from __future__ import annotations

import inspect
import threading
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextvars import copy_context
from typing import Any
from uuid import UUID

from asgiref.sync import async_to_sync
from django.core.exceptions import ImproperlyConfigured
from django.db import connections, transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Now
from django.db.transaction import Atomic
from django.test import TestCase
from psycopg.pq import TransactionStatus

from jobs.attempt.execution import Execution
from jobs.attempt.steps.exits import Exit
from jobs.attempt.surrounding import show_to_coroutine
from jobs.conf.database import queue_alias
from jobs.conf.options import Options, backend_alias, current_options
from jobs.conf.requirements import missing_postgresql
from jobs.definition import registry
from jobs.definition.tasks_api import Task, TaskResult, task_backends
from jobs.exceptions import Snooze
from jobs.models import Job, Pause, TaskPause
from jobs.store import claiming, events, expiry, finishing, logs, results, steps, workflows
from jobs.store.connection import CallerConnection, run_all_batches
from jobs.store.rows import JobRow, Outcome
from jobs.store.states import FINISHED
from jobs.store.turns import Turns

__all__ = ["enqueued", "run_jobs"]


def enqueued(task: Task[..., Any]) -> list[TaskResult[Any, Any]]:
    """Return the results of the task's unfinished jobs, oldest first."""
    _require_postgresql()
    names = [task.module_path, *registry.options_of(task).aliases]
    jobs = Job.objects.filter(task__in=names, finished_at=None).order_by("created_at", "id")
    return results.load(CallerConnection(), [str(id) for id in jobs.values_list("id", flat=True)])


def run_jobs(
    include_scheduled: bool = False, raise_errors: bool = True, expire_waits: bool = False
) -> list[TaskResult[Any, Any]]:
    """Run the due jobs, and those that they enqueue or release, each at most once.

    A job that sleeps or waits in a step goes on when that wait ends. `include_scheduled` ends
    sleeps. Once nothing else can run, `expire_waits` times out the waits for events.

    Returns the results in the order in which the jobs began. Limits and timeouts are not applied.
    """
    _require_postgresql()
    db, options = CallerConnection(notifies=False), current_options()
    backend_class = type(task_backends[backend_alias()])
    # Due jobs are picked where they stand, without being made available first. Otherwise the state
    # of a job that has just failed would depend on how long the remaining jobs take.
    timed = Q(state__in=["scheduled", "retryable"])
    if not include_scheduled:
        timed &= Q(run_at__lte=Now())
    ready = (
        Job.objects.filter(Q(state__in=["available", "waiting"]) | timed, blocked=False)
        .exclude(queue__in=Pause.objects.values("queue"))
        .order_by("-priority", "run_at", "id")
    )
    run_all_batches(workflows.check_all_blocked_jobs(db))
    ran: dict[str, None] = {}
    unfinished: list[str] = []
    turns = Turns()
    while True:
        while id := _next_job(db, ready.exclude(id__in=unfinished), turns):
            ran[str(id)] = None
            steps.end_sleeps(db, [str(id)])
            if job := claiming.claim_one(db, str(id), "run_jobs"):
                outcome = _run(db, _ExecutionInTest(job, options, backend_class), raise_errors)
                if outcome["state"] not in FINISHED and outcome["ending"] != "suspended":
                    unfinished.append(job.id)
        if not (expire_waits and (timed_out := events.time_out_next_wait(db))):
            return results.load(db, list(ran))
        run_all_batches(workflows.release_if_ready(db, [timed_out]))


def _run(db: CallerConnection, execution: _ExecutionInTest, raise_errors: bool) -> Outcome:
    outcome = copy_context().run(execution.run)
    finishing.finish(db, [outcome])
    execution.write_log(db)
    run_all_batches(workflows.release_dependents(db, [outcome["id"]]))
    if raise_errors and execution.error and not isinstance(execution.error, Snooze | Exit):
        raise execution.error
    return outcome


def _next_job(db: CallerConnection, ready: QuerySet[Job], turns: Turns) -> UUID | None:
    while expired := expiry.cancel_expired(db, expiry.expired_jobs(db, [])):
        run_all_batches(workflows.release_dependents(db, [job.id for job in expired]))
    paused = [path for paths in TaskPause.objects.values_list("paths", flat=True) for path in paths]
    ready = ready.exclude(task__in=paused)
    if (oldest := ready.values("queue", "priority").first()) is None:
        return None
    # The limits are left out, and so their keys have no lanes here.
    heads = ready.filter(**oldest).order_by("fair_key", "run_at", "id").distinct("fair_key")
    ids_by_lane = {lane or "": id for lane, id in heads.values_list("fair_key", "id")}
    return ids_by_lane[turns.take_one(repr(oldest), list(ids_by_lane))]


def _require_postgresql() -> None:
    if reason := missing_postgresql():
        raise ImproperlyConfigured(f"jobs.testing works on the queue's own tables. {reason}")


def _call(function: Callable[..., Any], args: list[Any], kwargs: dict[str, Any]) -> Any:
    value = function(*args, **kwargs)
    # Under a plain decorator, an `async def` looks like a plain function until it is called.
    if not inspect.isawaitable(value):
        return value
    return async_to_sync(_wait_for)(value, connections.all(initialized_only=True))


async def _wait_for(awaitable: Awaitable[Any], wrappers: Sequence[Any]) -> Any:
    show_to_coroutine(wrappers)
    return await awaitable


class _ExecutionInTest(Execution):
    """An attempt on the test's own thread and connection. It keeps the error for `run_jobs`."""

    error: BaseException | None = None
    _savepoint: Atomic | None = None

    def __init__(self, job: JobRow, options: Options, backend_class: type) -> None:
        super().__init__(job, options, backend_class)
        self._log, self._log_lock = logs.RunLog(job), threading.RLock()
        self._outer_blocks = {each.alias: len(each.atomic_blocks) for each in connections.all()}
        # Inside a test's transaction, `call_task` opens one more.
        self._outer_blocks[queue_alias()] += CallerConnection().wrapper.in_atomic_block

    @property
    def outer_blocks(self) -> Mapping[str, int]:
        return self._outer_blocks

    def call_task(
        self, function: Callable[..., Any], args: list[Any], kwargs: dict[str, Any]
    ) -> Any:
        connection = CallerConnection().wrapper
        if not connection.in_atomic_block:
            return _call(function, args, kwargs)
        # As under a worker, what the task wrote before it raised stays, and its on_commit hooks
        # run. Only an error of the database is rolled back, because the test could not go on.
        with TestCase.captureOnCommitCallbacks(using=connection.alias, execute=True):
            self._savepoint = savepoint = transaction.atomic(connection.alias)
            savepoint.__enter__()
            try:
                return _call(function, args, kwargs)
            finally:
                if connection.connection.info.transaction_status == TransactionStatus.INERROR:
                    connection.set_rollback(True)
                self._savepoint = None
                savepoint.__exit__(None, None, None)

    def on_recorded(self) -> None:
        """A later error of the database must not roll this step back, so a new savepoint begins."""
        super().on_recorded()
        if self._savepoint:
            self._savepoint.__exit__(None, None, None)
            self._savepoint.__enter__()

    def report_progress(self, progress: str) -> None:
        finishing.write_progress(CallerConnection(), [(self.job.id, self.job.claim, progress)])

    def keep_log_line(self, line: bytes) -> None:
        with self._log_lock:
            self._log.lines.add(line)

    def write_log(self, db: CallerConnection) -> None:
        with self._log_lock:
            if not self._log.is_written:
                logs.write(db, [self._log])

    def outcome_for_error(self, error: BaseException, task: Task[..., Any] | None) -> Outcome:
        if isinstance(error, KeyboardInterrupt):  # The developer wants to stop the tests.
            raise error
        self.error = error
        return super().outcome_for_error(error, task)

    def outcome_for_bad_result(self, error: Exception) -> Outcome:
        self.error = error
        return super().outcome_for_bad_result(error)
