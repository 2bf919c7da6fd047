"""The tasks that `ADMIN_TASKS` allows.

A path from a request or from a row is only ever looked up among these, and is never imported.
"""

from fnmatch import fnmatchcase
from typing import Any

from jobs.conf.caching import cache_until_tasks_setting_changes
from jobs.conf.options import backend_aliases, current_options
from jobs.definition import registry
from jobs.definition.discovery import import_module_of_pattern
from jobs.definition.tasks_api import Task
from jobs.store.hooks import HOOK_TASK


def admin_tasks() -> dict[str, Task[..., Any]]:
    """By their paths, in order. A task of another backend would leave no job here to look at."""
    if not _patterns():
        return {}
    aliases = backend_aliases()
    return {
        path: task
        for path, task in sorted(registry.known_tasks().items())
        if _matches(path) and task.backend in aliases and path != HOOK_TASK
    }


def find_admin_task(path: str) -> Task[..., Any] | None:
    """A job of a renamed task carries one of the task's aliases."""
    return next((task for task in admin_tasks().values() if path in registry.paths_of(task)), None)


def may_delete_schedule_of(path: str) -> bool:
    """A pattern is enough, so that a schedule can be deleted after its task has left the code."""
    return _matches(path) or find_admin_task(path) is not None


def unused_patterns() -> list[str]:
    paths = admin_tasks()
    return [each for each in _patterns() if not any(fnmatchcase(path, each) for path in paths)]


def _matches(path: str) -> bool:
    return any(fnmatchcase(path, pattern) for pattern in _patterns())


@cache_until_tasks_setting_changes
def _patterns() -> tuple[str, ...]:
    """Also imports their modules, which a web process may have had no other reason to import."""
    patterns = current_options().admin_tasks
    for pattern in patterns:
        import_module_of_pattern(pattern)
    return patterns
