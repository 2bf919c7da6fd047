"""A job's unique key and limit key.

Both are stored, and compared with keys that earlier releases stored. What goes into them, and how
it is hashed, must therefore never change.

A key includes the task's path, so a renamed task has one for each name that it has had. The
functions here return them all, the oldest name's first.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable
from typing import Any

from jobs.definition.registry import paths_of
from jobs.definition.signatures import read_signature
from jobs.definition.tasks_api import Task
from jobs.enqueuing.new_job import NewJob
from jobs.store.payload import decode

KeyFunction = Callable[..., object]


def unique_keys(job: NewJob, unique: bool | KeyFunction) -> list[str]:
    function = unique if callable(unique) else _arguments_by_name(job.task)
    value = _call(function, job)
    within = [job.caller, job.scope] if job.scope else job.caller
    return [_digest(path, within, value) for path in paths_of(job.task)]


def limit_keys(job: NewJob, function: KeyFunction | None) -> list[str]:
    value = function and _call(function, job)
    return [_digest(path, value) for path in paths_of(job.task)]


def _call(function: KeyFunction, job: NewJob) -> object:
    """Call a key function with the arguments as the task will get them, back from JSON."""
    args, kwargs = decode(job.arguments)
    return function(*args, **kwargs)


def _arguments_by_name(task: Task[..., Any]) -> KeyFunction:
    """Return a key function under which `f(1)` and `f(x=1)` are the same call."""

    def key(*args: object, **kwargs: object) -> object:
        context = [None] * task.takes_context
        signature = read_signature(task.func)
        given = signature.bind_partial(*context, *args, **kwargs).arguments
        return {n: value for n, value in given.items() if value != signature.parameters[n].default}

    return key


def _digest(*parts: object) -> str:
    """A hash fits in an index however large the key is, and shows none of the key's secrets."""
    text = json.dumps(parts, sort_keys=True, default=_as_json)
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()


def _as_json(value: object) -> object:
    # A set is sorted, because its order differs from one process to the next.
    return sorted(map(repr, value)) if isinstance(value, set | frozenset) else str(value)
