"""`join` and `ajoin`, which wait for a job to finish.

They poll, on the caller's own connection. Listening would take a connection for each waiter, would
not work behind a pooler, and would make workers announce the finish of every job. Instead, all the
waiters of a process share one lookup by primary key, about twelve times a second.
"""

from __future__ import annotations

import asyncio
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any, TypeVar, overload
from uuid import UUID

from asgiref.sync import sync_to_async

from jobs.attempt.current import running_job
from jobs.conf.options import backend_alias
from jobs.conf.values import period
from jobs.definition.flavours import is_result
from jobs.definition.tasks_api import TaskResult, task_backends
from jobs.store import watching
from jobs.store.connection import CallerConnection
from jobs.store.results import id_text_of

R = TypeVar("R")
Timeout = timedelta | float

LOOKUP_INTERVAL = 0.08


@overload
def join(result: TaskResult[Any, R], timeout: Timeout) -> TaskResult[Any, R]: ...
@overload
def join(result: str | UUID, timeout: Timeout) -> TaskResult[Any, Any]: ...
def join(result: TaskResult[Any, Any] | str | UUID, timeout: Timeout) -> TaskResult[Any, Any]:
    """Return the result once its job has finished in any way, or raise TimeoutError."""
    wait, woken = _Wait(result, timeout), threading.Event()
    while not wait.refresh():
        woken.clear()
        with _lookups.watch(wait.result.id, woken.set):
            while not woken.wait(wait.seconds_to_sleep) and not wait.is_over:
                if _lookups.take_turn():
                    _lookups.look()
    return wait.result


@overload
async def ajoin(result: TaskResult[Any, R], timeout: Timeout) -> TaskResult[Any, R]: ...
@overload
async def ajoin(result: str | UUID, timeout: Timeout) -> TaskResult[Any, Any]: ...
async def ajoin(
    result: TaskResult[Any, Any] | str | UUID, timeout: Timeout
) -> TaskResult[Any, Any]:
    """Do what `join` does, without holding a thread while it waits."""
    wait, woken, loop = _Wait(result, timeout), asyncio.Event(), asyncio.get_running_loop()
    while not await sync_to_async(wait.refresh)():
        woken.clear()
        with _lookups.watch(wait.result.id, lambda: loop.call_soon_threadsafe(woken.set)):
            while not woken.is_set() and not wait.is_over:
                with suppress(TimeoutError):
                    await asyncio.wait_for(woken.wait(), wait.seconds_to_sleep)
                if _lookups.take_turn():
                    await sync_to_async(_lookups.look)()
    return wait.result


class _Wait:
    """One call of `join`: its result and its deadline."""

    result: TaskResult[Any, Any]  # The first `refresh` sets it.

    def __init__(self, given: TaskResult[Any, Any] | str | UUID, timeout: Timeout) -> None:
        self._given, self._id = given, id_text_of(given, "join")
        try:
            self._seconds = period(timeout, allow_zero=True)
        except ValueError as error:
            raise ValueError(f"The timeout of join() {error}.") from None
        self._deadline = time.monotonic() + self._seconds
        if running_job.get(None):
            raise RuntimeError(
                "A job cannot call join(), because it would keep a slot that the other job may "
                "need. Write current_job().wait_for_jobs(name, [result]), which gives the slot up."
            )

    @property
    def is_over(self) -> bool:
        return time.monotonic() >= self._deadline

    @property
    def seconds_to_sleep(self) -> float:
        return max(0.0, min(self._deadline, _lookups.next_at) - time.monotonic())

    def refresh(self) -> bool:
        """Return whether the job has finished. Raise if there is no point in waiting for it."""
        if not is_result(self._given):
            self.result = task_backends[backend_alias()].get_result(self._id)
        else:
            self.result = self._given
            # The immediate backend's results are finished from the start, and cannot be refreshed.
            if self.result.task.get_backend().supports_get_result:
                self.result.refresh()
        if self.result.is_finished:
            return True
        self._check_that_it_can_finish()
        if self.is_over:
            raise TimeoutError(f"The job {self._id} has not finished in {self._seconds:g} s.")
        return False

    def _check_that_it_can_finish(self) -> None:
        if self.result.backend != backend_alias():
            raise ValueError(f"join() cannot wait for the backend {self.result.backend!r}.")
        db = CallerConnection()
        if db.wrapper.get_autocommit():
            return
        if watching.is_own_uncommitted_write(db, self.result.id):
            raise RuntimeError(
                "join() was called inside the transaction that enqueued or changed the job, and no "
                "worker can run it before that commits. Call it after the atomic block. Under "
                "ATOMIC_REQUESTS, mark the view with transaction.non_atomic_requests."
            )
        if not watching.sees_later_commits(db):
            raise RuntimeError(
                "join() was called inside a REPEATABLE READ or SERIALIZABLE transaction, which "
                "would never see the job finish. Call it after the atomic block."
            )


class _Lookups:
    """Owns the process's list of waiters. Whichever of them wakes first looks for them all."""

    def __init__(self) -> None:
        self.forget_waiters()
        os.register_at_fork(after_in_child=self.forget_waiters)

    def forget_waiters(self) -> None:
        self.next_at = 0.0
        self._lock = threading.Lock()
        # Each waiter's job, by the function that wakes the waiter.
        self._job_ids: dict[Callable[[], object], str] = {}

    @contextmanager
    def watch(self, job_id: str, wake: Callable[[], object]) -> Iterator[None]:
        with self._lock:
            self._job_ids[wake] = job_id
        try:
            yield
        finally:
            with self._lock:
                del self._job_ids[wake]

    def take_turn(self) -> bool:
        """Return True to one caller in each interval, which must then call `look`."""
        with self._lock:
            if is_due := (now := time.monotonic()) >= self.next_at:
                self.next_at = now + LOOKUP_INTERVAL
            return is_due

    def look(self) -> None:
        """Wake the waiters whose jobs have finished or are gone. Each then reads its own result."""
        with self._lock:
            waiters = dict(self._job_ids)
        unfinished = watching.unfinished(CallerConnection(), set(waiters.values()))
        with self._lock:  # A waiter that has left meanwhile may have closed its event loop.
            for wake, job_id in waiters.items():
                if job_id not in unfinished and wake in self._job_ids:
                    wake()


_lookups = _Lookups()
