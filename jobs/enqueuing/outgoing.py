"""The pipeline's step that shows each job to the middleware's `on_enqueue`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any
from uuid import UUID

from jobs.conf.caching import cache_until_tasks_setting_changes
from jobs.definition.middleware import bound_methods
from jobs.enqueuing.keys import key_as_text
from jobs.enqueuing.new_job import NewJob
from jobs.store.payload import decode, encode_meta

# It gets the id of the job that was stored or found, or the error for which nothing was enqueued.
Listener = Callable[[str | BaseException], None]
Listeners = list[tuple[str, Listener]]  # Each with the id of its job.


class OutgoingJob:
    """A job that is about to be enqueued, as `on_enqueue` sees it."""

    def __init__(self, job: NewJob, listeners: Listeners | None) -> None:
        self._job, self._listeners = job, listeners
        self.meta: dict[str, Any] = {}
        self.scope: str | int | UUID | None = None
        self.fair_key: object = None

    @property
    def task(self) -> str:
        return self._job.task.module_path

    @property
    def queue(self) -> str:
        return self._job.task.queue_name

    @property
    def args(self) -> list[Any]:
        return self._arguments[0]

    @property
    def kwargs(self) -> dict[str, Any]:
        return self._arguments[1]

    @cached_property
    def _arguments(self) -> tuple[list[Any], dict[str, Any]]:
        """This is a copy, so changing it changes neither the job nor the caller's objects."""
        args, kwargs = decode(self._job.arguments)
        return args, kwargs

    @property
    def _is_schedule(self) -> bool:
        """A stored schedule passes through the middleware too, but no job is enqueued then."""
        return self._listeners is None

    def _when_enqueue_ends(self, listener: Listener) -> None:
        """This is for `jobs.contrib`, whose spans last until the job is stored."""
        assert self._listeners is not None
        self._listeners.append((self._job.id, listener))


@cache_until_tasks_setting_changes
def _on_enqueue_methods() -> list[Callable[[OutgoingJob], None]]:
    return bound_methods("on_enqueue")


def show_to_middleware(jobs: Sequence[NewJob], listeners: Listeners | None) -> None:
    """Give each job what the middleware sets, and gather its listeners. A schedule has none."""
    if not (methods := _on_enqueue_methods()):
        return
    for job in jobs:
        outgoing = OutgoingJob(job, listeners)
        for on_enqueue in methods:
            on_enqueue(outgoing)
        if outgoing.meta != {}:
            job.meta = encode_meta(outgoing.meta)
        if outgoing.scope is not None:
            job.scope = _read_scope(outgoing.scope)
        if outgoing.fair_key is not None:
            job.fair_key = key_as_text(outgoing.fair_key, "fair key", job)


def _read_scope(scope: object) -> str:
    """Any other object's text might be the same for two tenants, or differ between processes."""
    if not isinstance(scope, str | int | UUID):
        raise TypeError(f"A job's scope must be a string, an integer or a UUID, not {scope!r:.80}.")
    return str.__str__(scope) if isinstance(scope, str) else str(scope)
