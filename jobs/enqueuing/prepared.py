"""`prepare` and `enqueue_many`: enqueueing many jobs at once, and jobs that wait for others."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Generic, ParamSpec, Self, TypeVar, cast

from asgiref.sync import sync_to_async

from jobs.definition.flavours import is_result, is_task
from jobs.definition.signatures import check_call
from jobs.definition.static_types import AnyTask, TypedResult
from jobs.definition.tasks_api import Task, TaskResult, task_backends
from jobs.enqueuing import pipeline
from jobs.enqueuing.base_backend import BaseQueueBackend
from jobs.enqueuing.new_job import NewJob
from jobs.store import reading
from jobs.store.connection import CallerConnection
from jobs.store.payload import decode, encode_arguments
from jobs.store.results import parse_job_id

P = ParamSpec("P")
R = TypeVar("R")


@dataclass
class _CommitWatcher:
    """An `on_commit` callback that remembers having been called.

    When a prepared job's row is missing, this tells whether it was rolled back, and so is to be
    enqueued again, or was committed and has since been deleted by the cleaner.
    """

    committed: bool = False

    def __call__(self) -> None:
        self.committed = True


class Prepared(Generic[R]):
    """A job that is not enqueued yet. Once it is, it keeps its result, so it is enqueued once."""

    _result: TaskResult[Any, R] | None = None
    _commit: _CommitWatcher | None = None

    def __init__(self, task: Task[..., R], args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._task = task
        self._upstream: list[tuple[Prepared[Any] | TaskResult[Any, Any], bool]] = []
        # The arguments are encoded now, because the caller may go on to change them. If they do not
        # fit the task or cannot be stored, the error is kept and raised at enqueue.
        self._arguments: str | TypeError
        try:
            check_call(task, args, kwargs)
            self._arguments = encode_arguments(args, kwargs)
        except TypeError as error:
            self._arguments = error

    def __repr__(self) -> str:
        return f"<prepared job of {self._task.module_path}>"

    def after(self, *upstream: Prepared[Any] | TaskResult[Any, Any], always: bool = False) -> Self:
        """Wait until these jobs have completed or, with `always`, until they have finished."""
        if self._result:
            raise ValueError(f"{self!r} is enqueued already, so it is too late for after().")
        for job in upstream:
            if not (isinstance(job, Prepared) or is_result(job)):
                raise TypeError(f"after() takes prepared jobs and results, not {job!r:.80}.")
        self._upstream += [(job, bool(always)) for job in upstream]
        return self

    def enqueue(self) -> TypedResult[Any, R]:
        """Enqueue this job, and the prepared jobs that it waits for."""
        return cast("TypedResult[Any, R]", enqueue_many([self])[0])

    def _encoded_arguments(self) -> str:
        if isinstance(self._arguments, TypeError):
            raise self._arguments
        return self._arguments


def prepare(task: AnyTask[P, R], /, *args: P.args, **kwargs: P.kwargs) -> Prepared[R]:
    """Make a job without enqueueing it, for `enqueue_many` or `after`."""
    if not is_task(task):
        raise TypeError(f"prepare() takes a task, not {task!r:.80}.")
    return Prepared(task, args, kwargs)


def enqueue_many(prepared: Iterable[Prepared[Any]]) -> list[TaskResult[Any, Any]]:
    """Enqueue all or none of these jobs and of the prepared jobs that they wait for.

    Returns a result for each job that was given.
    """
    given = list(prepared)
    for job in given:
        if not isinstance(job, Prepared):
            raise TypeError(f"enqueue_many() takes what prepare() returns, not {job!r:.80}.")
    enqueue_those_that_are_new(given)
    return [job._result for job in given if job._result]


def enqueue_those_that_are_new(given: list[Prepared[Any]]) -> list[Prepared[Any]]:
    """Return the jobs that this has enqueued, including the upstream jobs of the given ones."""
    ordered = upstream_first(given)
    if _forget_rolled_back(ordered):
        # The jobs that those waited for may have been rolled back with them.
        _forget_rolled_back(upstream_first(given, past_enqueued=True))
        ordered = upstream_first(given)
    new = [job for job in ordered if job._result is None]

    # A task may use another backend, such as the immediate one in tests. Those tasks are checked
    # first and enqueued last, because another backend cannot take a job back.
    aliases = dict.fromkeys(job._task.backend for job in new)
    backends = {alias: task_backends[alias] for alias in aliases}
    ours = {alias: each for alias, each in backends.items() if isinstance(each, BaseQueueBackend)}
    elsewhere = [job for job in new if job._task.backend not in ours]
    for job in elsewhere:
        backends[job._task.backend].validate_task(job._task)
        job._encoded_arguments()
    for alias, backend in ours.items():
        _enqueue(backend, [job for job in new if job._task.backend == alias])
    for job in elsewhere:
        args, kwargs = decode(job._encoded_arguments())
        job._result = job._task.enqueue(*args, **kwargs)
    return new


async def aenqueue_many(prepared: Iterable[Prepared[Any]]) -> list[TaskResult[Any, Any]]:
    """Do what `enqueue_many` does, from async code."""
    return await sync_to_async(enqueue_many)(prepared)


def _enqueue(backend: BaseQueueBackend, prepared: list[Prepared[Any]]) -> None:
    """Put the jobs through the pipeline, and give each its result."""
    new_jobs = {job: NewJob(job._task, job._encoded_arguments()) for job in prepared}

    def id_of(upstream: Prepared[Any] | TaskResult[Any, Any]) -> str | None:
        if isinstance(upstream, Prepared) and upstream in new_jobs:
            return new_jobs[upstream].id
        result = upstream._result if isinstance(upstream, Prepared) else upstream
        return parse_job_id(result.id) if result else None

    for job in prepared:
        if job._upstream:
            new_jobs[job].upstream = [(id_of(other), always) for other, always in job._upstream]

    db, commit = backend.caller_connection(), _CommitWatcher()
    # It goes ahead of any hooks that signal receivers add, because one that raises skips the rest.
    db.on_commit(commit)
    enqueued = pipeline.enqueue(db, backend, list(new_jobs.values()))
    for job, result in zip(prepared, enqueued.results, strict=True):
        job._result, job._commit = result, commit


def upstream_first(
    given: list[Prepared[Any]], *, past_enqueued: bool = False
) -> list[Prepared[Any]]:
    """Return the jobs and all that they wait for, once each, every job after its upstream jobs.

    The walk stops at a job that is enqueued already, unless `past_enqueued` is set. It keeps a
    stack of its own, because a chain of jobs can be longer than Python's limit on recursion.
    """
    placed: dict[Prepared[Any], None] = {}
    visited: set[Prepared[Any]] = set()
    stack = given[::-1]
    while stack:
        job = stack[-1]
        if job._upstream and job not in visited and (past_enqueued or not job._result):
            visited.add(job)
            for other, _ in reversed(job._upstream):
                if isinstance(other, Prepared) and other not in placed:
                    if other in visited:
                        raise ValueError(f"{job!r} waits for itself, by way of {other!r}.")
                    stack.append(other)
        else:
            placed[stack.pop()] = None
    return list(placed)


def _forget_rolled_back(jobs: list[Prepared[Any]]) -> bool:
    """Make the jobs whose enqueue was rolled back new again, and return whether there were any."""
    uncommitted = {
        job: job._result.id
        for job in jobs
        if job._result and job._commit and not job._commit.committed
    }
    if not uncommitted:
        return False
    existing = reading.existing_ids(CallerConnection(), list(uncommitted.values()))
    rolled_back = [job for job, id in uncommitted.items() if id not in existing]
    for job in rolled_back:
        job._result = None
    return bool(rolled_back)
