"""Giving a task the `queue_name` and `priority` that `TASK_OPTIONS` has for it.

They are set on the task itself, as it is defined. `using()` copies a task and changes what it is
given, so it then wins over the setting, even where it asks for the decorator's own value.
"""

from __future__ import annotations

from typing import Any

from jobs.conf.caching import when_tasks_setting_changes
from jobs.conf.options import backend_aliases
from jobs.definition import overrides, registry
from jobs.definition.django_internals import set_field
from jobs.definition.tasks_api import Task

# By path, the values from the decorator that the setting has replaced.
_replaced: dict[str, dict[str, Any]] = {}


def route(task: Task[..., Any]) -> None:
    """Take a task that is being defined, or a copy that `using()` has made."""
    if not overrides.entries():
        return
    defined = registry.as_defined(task)
    for name, value in overrides.overrides_for(task.module_path, overrides.TASK_FIELDS).items():
        # A copy of a task that was defined for another backend has not got the setting's value yet.
        if (current := getattr(task, name)) == getattr(defined, name) and current != value:
            if task is defined:
                _replaced.setdefault(task.module_path, {})[name] = current
            set_field(task, name, value)


def _route_again() -> None:
    """A test has overridden the setting, long after the tasks were defined."""
    for path, task in registry.known_tasks().items():
        for name, value in _replaced.pop(path, {}).items():
            set_field(task, name, value)
        if overrides.entries() and task.backend in backend_aliases():
            route(task)


when_tasks_setting_changes(_route_again)
