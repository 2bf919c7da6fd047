"""A job's unique key, limit key and fair key.

The first two are hashes, which are compared with those that earlier releases stored. What goes into
them, and how it is hashed, must therefore never change.

A unique key includes the task's path, and so does the key of a task's own limit. A renamed task
thus has one for each name that it has had. The functions here return them all, the oldest first.
"""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple
from uuid import UUID

from jobs.conf.values import LONGEST_TEXT, short_text
from jobs.definition.limit import Limit, Numbers, TasksOwnLimit
from jobs.definition.registry import paths_of
from jobs.definition.signatures import read_signature
from jobs.definition.tasks_api import Task
from jobs.enqueuing.new_job import NewJob
from jobs.exceptions import UnstorableValue
from jobs.store.payload import clean_text, decode, dumps

KeyFunction = Callable[..., object]


def unique_keys(job: NewJob, unique: bool | KeyFunction) -> list[str]:
    function = unique if callable(unique) else _arguments_by_name(job.task)
    value = _call(function, job, "unique")
    within = [job.caller, job.scope] if job.scope else job.caller
    return [_digest(path, within, value) for path in paths_of(job.task)]


class JobsLimit(NamedTuple):
    """What a limit comes to for one job."""

    keys: list[str]
    numbers: Numbers
    label: str | None  # A task's own limit needs none if it has no key: the task's path will do.


def limit_of(job: NewJob, limit: Limit) -> JobsLimit:
    key = limit._key and _call(limit._key, job, "limit's key")
    if is_own := isinstance(limit, TasksOwnLimit):
        # `limit_key` may return any value at all, since only its hash has to be exact.
        names, text, hashed = paths_of(job.task), clean_text(str(key), LONGEST_TEXT), key
    else:
        names, text = (limit.name,), "" if key is None else key_as_text(key, "limit's key", job)
        hashed = _with_ids_as_numbers(key)
    try:
        numbers = limit._numbers_for(key)
    except Exception as error:
        error.add_note(f"This came from the numbers of the limit of {job.task.module_path}.")
        raise
    label = None if is_own and key is None else dumps([names[-1], None if key is None else text])
    return JobsLimit([_digest(name, hashed) for name in names], numbers, label)


def fair_key(job: NewJob, function: KeyFunction) -> str | None:
    key = _call(function, job, "fair_key")
    return None if key is None else key_as_text(key, "fair key", job)


def key_as_text(key: object, kind: str, job: NewJob) -> str:
    """Other objects are refused, as their text may be one for two tenants, or differ by process."""
    try:
        return short_text(_key_text(key))
    except ValueError as error:
        raise UnstorableValue(f"The {kind} of a job of {job.task.module_path} {error}.") from None


def _with_ids_as_numbers(key: object) -> object:
    """One task may get an id from a URL and another from a model, and both mean one account."""
    if isinstance(key, list | tuple):
        return [_with_ids_as_numbers(part) for part in key]
    return int(key) if isinstance(key, str) and re.fullmatch(r"0|-?[1-9][0-9]*", key) else key


def _key_text(key: object) -> str:
    if isinstance(key, str):
        return str.__str__(key)
    if isinstance(key, int | float | UUID):
        return format(key)
    if isinstance(key, list | tuple):
        return ", ".join("None" if part is None else _key_text(part) for part in key)
    raise ValueError(
        f"must be a string, a number, a UUID or a tuple of those, not of type {type(key).__name__}"
    )


def _call(function: KeyFunction, job: NewJob, option: str) -> object:
    """Call a key function with the arguments as the task will get them, back from JSON."""
    args, kwargs = decode(job.arguments)
    try:
        return function(*args, **kwargs)
    except Exception as error:
        error.add_note(f"This came from the {option} function of {job.task.module_path}.")
        raise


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
