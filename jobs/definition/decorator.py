"""The `jobs.task` decorator."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from datetime import timedelta
from typing import Any, Concatenate, Literal, ParamSpec, TypedDict, TypeVar, Unpack, overload

from jobs.definition import registry, tasks_api
from jobs.definition.atomic import with_transaction
from jobs.definition.limit import Limit
from jobs.definition.options import OPTION_NAMES, read_task_options
from jobs.definition.signatures import read_signature
from jobs.definition.static_types import TypedTask
from jobs.definition.tasks_api import InvalidTask, Task, TaskContext

P = ParamSpec("P")
R = TypeVar("R")


class _Keywords(TypedDict, total=False):
    """The decorator's keywords, for type checkers."""

    priority: int
    queue_name: str
    backend: str
    max_attempts: int | None
    backoff: Callable[[int, BaseException], timedelta] | None
    timeout: timedelta | float | None
    aliases: Iterable[str]
    every: timedelta | float | None
    cron: str | None
    cron_timezone: str | None
    unique: bool | Callable[..., object]
    debounce: timedelta | float | None
    max_delay: timedelta | float | None
    fair_key: Callable[..., object] | None
    limit: Limit | None
    max_running: int | Callable[[Any], int | None] | None
    rate_limit: str | Callable[[Any], str | None] | None
    limit_key: Callable[..., object] | None
    retry_on: type[BaseException] | Iterable[type[BaseException]] | Callable[[Any], object] | None
    expires: timedelta | float | None
    on_failure: Callable[[Any], object] | None
    atomic: bool


@overload
def task(function: Callable[P, R], **options: Unpack[_Keywords]) -> TypedTask[P, R]: ...
@overload
def task(
    *, takes_context: Literal[False] = False, **options: Unpack[_Keywords]
) -> Callable[[Callable[P, R]], TypedTask[P, R]]: ...
@overload
def task(
    *, takes_context: Literal[True], **options: Unpack[_Keywords]
) -> Callable[[Callable[Concatenate[TaskContext[Any, Any], P], R]], TypedTask[P, R]]: ...
def task(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Define a task as Django's `task` does, with options for retries, limits and more."""
    our_options = {name: options.pop(name) for name in OPTION_NAMES & options.keys()}

    def define(function: Callable[..., Any]) -> Task[..., Any]:
        is_atomic = our_options.get("atomic") is True
        called = with_transaction(function) if is_atomic else function
        defined: Task[..., Any] = tasks_api.task(called, **options)
        try:
            task_options = read_task_options(our_options)
            if is_atomic and inspect.iscoroutinefunction(function):
                raise ValueError(
                    "atomic=True needs a plain def, because Django has no async transactions. In "
                    "an async def, write await current_job().astep(name, function, atomic=True)"
                )
            if task_options.recurrence:
                _check_needs_no_arguments(defined)
        except ValueError as error:
            raise InvalidTask(f"{defined.module_path}: {error}.") from None
        registry.register(defined, task_options)
        return defined

    return define(function) if function else define


def _check_needs_no_arguments(defined: Task[..., Any]) -> None:
    try:
        read_signature(defined.func).bind(*[None] * defined.takes_context)
    except TypeError as error:
        raise ValueError(f"a recurring task is called without arguments ({error})") from None
