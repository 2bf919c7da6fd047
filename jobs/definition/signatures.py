"""Reading a task's signature, and telling whether a call fits it."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from types import FunctionType
from typing import Any

from jobs.definition.atomic import without_transaction
from jobs.definition.tasks_api import Task

if sys.version_info >= (3, 14):
    from annotationlib import Format


@lru_cache(maxsize=1024)
def read_signature(function: Callable[..., Any]) -> inspect.Signature:
    """Return the signature as it was written, looking through `functools.wraps`.

    Use this in place of `inspect.signature`. From Python 3.14 on, that evaluates the annotations,
    and fails on a name that is imported only under `TYPE_CHECKING`.
    """
    if sys.version_info >= (3, 14):
        return inspect.signature(function, annotation_format=Format.FORWARDREF)
    return inspect.signature(function)


def check_call(task: Task[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
    """Raise TypeError if the task cannot be called with these arguments. No retry would help."""
    if fault := _fault_of_call(task.func, len(args) + task.takes_context, *kwargs):
        raise TypeError(f"{task.module_path} cannot be called with these arguments: {fault}.")


@lru_cache(maxsize=1024)
def _fault_of_call(function: FunctionType, positional: int, /, *keywords: str) -> str | None:
    """The answer depends only on the shape of the call, so a bulk enqueue works it out once."""
    signature = _own_signature(without_transaction(function))
    parameters = signature.parameters.values()
    if any(p.kind is p.VAR_KEYWORD for p in parameters):
        # Python hands such a keyword to `**kwargs`, but `bind` refuses it in some versions.
        positional_only = {p.name for p in parameters if p.kind is p.POSITIONAL_ONLY}
        keywords = tuple(name for name in keywords if name not in positional_only)
    try:
        signature.bind(*[None] * positional, **dict.fromkeys(keywords))
    except TypeError as error:
        return str(error)
    return None


def _own_signature(function: FunctionType) -> inspect.Signature:
    """Return what the outermost function accepts, since a decorator may add or supply arguments.

    A bare copy has none of what `functools.wraps` took over from the inner function.
    """
    bare = FunctionType(function.__code__, {}, None, function.__defaults__, function.__closure__)
    bare.__kwdefaults__ = function.__kwdefaults__
    return inspect.signature(bare)
