"""The tasks that this process knows, by the dotted paths that jobs carry."""

from __future__ import annotations

import sys
from collections.abc import Callable, Container
from dataclasses import replace
from typing import Any

from django.utils.module_loading import import_string

from jobs.conf.caching import when_tasks_setting_changes
from jobs.conf.options import backend_aliases
from jobs.definition import overrides
from jobs.definition.django_internals import unchecked_task_of
from jobs.definition.flavours import is_task
from jobs.definition.options import NO_OPTIONS, TaskOptions
from jobs.definition.tasks_api import InvalidTask, Task
from jobs.exceptions import UnknownTask

# Options are kept by function and not on the task, because `using()` makes a copy of the task, and
# because each backend may have a task class of its own.
_options: dict[Callable[..., Any], TaskOptions] = {}
_options_in_force: dict[Callable[..., Any], TaskOptions] = {}  # With TASK_OPTIONS laid over them.
when_tasks_setting_changes(_options_in_force.clear)
_tasks: dict[str, Task[..., Any]] = {}
_paths_by_alias: dict[str, str] = {}
_own_functions: set[Callable[..., Any]] = set()  # A pattern such as "*" does not mean these.


def remember(task: Task[..., Any]) -> None:
    """Keep the task as it was defined. Later tasks of the same function come from `using()`."""
    _tasks[task.module_path] = as_defined(task)


def as_defined(task: Task[..., Any]) -> Task[..., Any]:
    """Return the task that the decorator has made, of which this one may be a copy."""
    # The module is asked too, because we do not hear of a task that is defined for another backend.
    module = sys.modules.get(getattr(task.func, "__module__", ""))
    for known in _tasks.get(task.module_path), getattr(module, task.name, None):
        if is_task(known) and known.func is task.func:
            return known
    return task


def known_tasks() -> dict[str, Task[..., Any]]:
    return dict(_tasks)


def own_task(function: Callable[..., Any]) -> Task[..., Any]:
    """Make a task of the queue's own, whose jobs the store inserts.

    Django's decorator would want the settings to have a queue for it, but its jobs bring theirs.
    """
    task = unchecked_task_of(function, backend="default")
    remember(task)
    _own_functions.add(function)
    return task


def is_own_task(task: Task[..., Any]) -> bool:
    return task.func in _own_functions


def register(task: Task[..., Any], options: TaskOptions) -> None:
    for alias in options.aliases:
        if (owner := _paths_by_alias.setdefault(alias, task.module_path)) != task.module_path:
            raise InvalidTask(f"{task.module_path}: the alias {alias!r} belongs to {owner}.")
    _options[task.func] = options
    _options_in_force.pop(task.func, None)
    remember(task)


def options_of(task: Task[..., Any]) -> TaskOptions:
    if (options := _options_in_force.get(task.func)) is None:
        names = () if is_own_task(task) else overrides.OPTION_FIELDS
        given = overrides.overrides_for(task.module_path, names)
        options = replace(_options.get(task.func, NO_OPTIONS), **given)
        _options_in_force[task.func] = options
    return options


def paths_of(task: Task[..., Any]) -> tuple[str, ...]:
    """Return every name that the task has had, from its first to its present one."""
    return *options_of(task).aliases, task.module_path


def newest_path_among(task: Task[..., Any], paths: Container[str]) -> str | None:
    """Return the name under which something of a task that may have been renamed is stored."""
    return next((path for path in reversed(paths_of(task)) if path in paths), None)


def resolve(path: str) -> Task[..., Any]:
    """Return the task of that name or alias, importing it if need be, or raise UnknownTask.

    Anything but a task is refused, so a row cannot make a worker call an arbitrary function.
    """
    if task := _tasks.get(_paths_by_alias.get(path, path)):
        return task
    try:
        found = import_string(path)
    except (Exception, SystemExit) as error:
        raise UnknownTask(f"Cannot import the task {path}: {error}") from error
    if is_task(found):
        return found
    # The import may have defined the task under another variable, as in `job = task(function)`.
    if task := _tasks.get(path):
        return task
    raise UnknownTask(f"{path} is not a task.")


def find(path: str) -> Task[..., Any] | None:
    """Do what `resolve` does, but return None for an unknown task."""
    try:
        return resolve(path)
    except UnknownTask:
        return None


def recurring_tasks() -> dict[str, Task[..., Any]]:
    """Return the tasks with `every` or `cron` that use this backend, by their paths."""
    aliases = backend_aliases()
    return {
        path: task
        for path, task in sorted(_tasks.items())
        if options_of(task).recurrence and task.backend in aliases
    }
