"""Pairs a job's arguments with their parameter names, since the name tells what is a secret."""

import json
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from jobs.definition import registry
from jobs.definition.signatures import read_signature
from jobs.masking.rules import may_hold_secret
from jobs.store.hooks import HOOK_TASK
from jobs.store.payload import decode

# Pairs, not a dict: all the values that go to `*args` have the same name.
NamedArguments = list[tuple[str, Any]]


def name_arguments(task_path: str, arguments_json: str) -> NamedArguments:
    """Each argument of a stored `[args, kwargs]`, with the name of the parameter that takes it.

    If the task cannot be imported, its positional arguments get an empty name. The job of a failure
    hook has those of the job that failed after its own.
    """
    return _name(task_path, *json.loads(arguments_json))


def name_meta(meta_json: str | None) -> NamedArguments:
    return list(json.loads(meta_json).items()) if meta_json else []


def _name(task_path: str, args: list[Any], kwargs: dict[str, Any]) -> NamedArguments:
    if task_path == HOOK_TASK and "call" in kwargs:
        return [*_name(task_path, args, {}), *_name(args[0], *kwargs["call"])]
    names, varargs_name = _positional_names(task_path)
    positional = [
        (names[index] if index < len(names) else varargs_name, value)
        for index, value in enumerate(args)
    ]
    return [*positional, *kwargs.items()]


def leaf_values(value: Any, names: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each string, number, boolean and null inside `value`, with the keys that lead to it."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from leaf_values(item, (*names, name))
    elif isinstance(value, list):
        for item in value:
            yield from leaf_values(item, names)
    else:
        yield names, value


@lru_cache(maxsize=1024)
def _positional_names(task_path: str) -> tuple[list[str], str]:
    """The names of a task's positional parameters, and the name of its `*args`."""
    if (task := registry.find(task_path)) is None:
        return [], ""
    parameters = list(read_signature(task.func).parameters.values())
    if task.takes_context:
        parameters = parameters[1:]  # The worker passes the context, so no job stores it.
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return names, next((p.name for p in parameters if p.kind is p.VAR_POSITIONAL), "")


def values_with_secrets(steps: Iterable[tuple[str, str]]) -> NamedArguments:
    """Take the name and the JSON of each step's value, and parse those that may hold a secret."""
    return [(name, decode(text)) for name, text in steps if may_hold_secret(f"{name} {text}")]
