"""System checks of the queue's settings, and of the project around it."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any

from django.apps import apps
from django.conf import global_settings, settings
from django.core.checks import CheckMessage, Error, Warning
from django.core.management import get_commands, load_command_class
from django.db import router
from django.utils.module_loading import import_string

from jobs.conf.database import queue_alias
from jobs.conf.options import BACKEND, backend_aliases, read_options
from jobs.conf.requirements import missing_app, missing_postgresql
from jobs.definition import middleware, overrides, registry
from jobs.definition.discovery import import_module_of_pattern


def check_settings(**kwargs: object) -> list[CheckMessage]:
    configured: Any = getattr(settings, "TASKS", None)
    if configured is getattr(global_settings, "TASKS", None):
        return [
            Warning(
                "There is no TASKS setting, so tasks run at once and nothing reaches the queue.",
                hint=f'Set TASKS = {{"default": {{"BACKEND": "{BACKEND}", "QUEUES": []}}}}.',
                id="jobs.W001",
            )
        ]
    if errors := list(_check_backend_paths(configured)):
        return errors
    if not (aliases := backend_aliases()):
        return []
    return [
        *_check_options(aliases),
        *(Error(fault, id="jobs.E006") for fault in middleware.find_faults()),
        *(Error(fault, id="jobs.E007") for fault in overrides.find_faults()),
        *_check_patterns(),
        *_check_database(),
        *_check_runworker(),
    ]


def check_app_is_installed() -> list[CheckMessage]:
    """The backend runs this check, because the app that registers the others is not there."""
    if fault := missing_app():
        return [Error(fault, hint="Then run `manage.py migrate jobs`.", id="jobs.E004")]
    return []


def _check_backend_paths(configured: dict[str, Any]) -> Iterator[CheckMessage]:
    """The queue imports the backend of every alias, to find its own or a subclass of it."""
    for alias, config in configured.items():
        try:
            if not isinstance(import_string(config["BACKEND"]), type):
                raise TypeError("it is not a class")
        except (ImportError, KeyError, TypeError, AttributeError) as error:
            yield Error(
                f'TASKS[{alias!r}] needs a "BACKEND" that can be imported '
                f"({type(error).__name__}: {error}).",
                hint="Give the dotted path of a backend's class, or remove this alias.",
                id="jobs.E005",
            )


def _check_options(aliases: list[str]) -> Iterator[CheckMessage]:
    for alias in aliases:
        for fault in read_options(settings.TASKS[alias].get("OPTIONS", {}))[1]:
            yield Error(f"TASKS[{alias!r}]: {fault}", id="jobs.E001")
    if len(aliases) > 1:
        yield Error(
            f"Only one alias in TASKS may use PostgresBackend, but {aliases} do.",
            hint="Keep one, and separate the work by queue_name.",
            id="jobs.E002",
        )


def _check_patterns() -> Iterator[CheckMessage]:
    for pattern in overrides.entries():
        if not _matches_a_task(pattern):
            guess = difflib.get_close_matches(pattern, registry.known_tasks(), n=1)
            yield Warning(
                f"The pattern {pattern!r} in TASK_OPTIONS matches no task.",
                hint=f"Is it {guess[0]!r}?" if guess else "A task's path is like 'shop.tasks.add'.",
                id="jobs.W004",
            )


def _matches_a_task(pattern: str) -> bool:
    """A task outside the apps' `tasks` modules may not have been imported yet."""
    if not any(fnmatchcase(path, pattern) for path in registry.known_tasks()):
        import_module_of_pattern(pattern)
    return any(fnmatchcase(path, pattern) for path in registry.known_tasks())


def _check_database() -> Iterator[CheckMessage]:
    if fault := missing_postgresql():
        hint = "Where there is no PostgreSQL, name Django's immediate or dummy backend in TASKS."
        yield Error(fault, hint=hint, id="jobs.E003")
    if per_tenant := getattr(settings, "TENANT_APPS", None):
        # django-tenants' router answers for whichever schema is active, so its settings are asked.
        if not _lists_jobs(getattr(settings, "SHARED_APPS", ())) or _lists_jobs(per_tenant):
            yield Warning(
                "Workers read the queue's tables in the public schema, and never a tenant's.",
                hint='List "jobs" in SHARED_APPS, and not in TENANT_APPS.',
                id="jobs.W002",
            )
    # This is no error, because a project may migrate the same database under a second alias.
    elif not router.allow_migrate_model(queue_alias(), apps.get_model("jobs", "Job")):
        yield Warning(
            f"Jobs are written to the database {queue_alias()!r}, but a router keeps `migrate` "
            "from creating the queue's tables there.",
            hint='Make db_for_write and allow_migrate agree on the app "jobs".',
            id="jobs.W002",
        )


def _lists_jobs(app_names: Iterable[str]) -> bool:
    return not {"jobs", "jobs.apps.JobsConfig"}.isdisjoint(app_names)


def _check_runworker() -> Iterator[CheckMessage]:
    """Of two commands with one name, Django runs that of the app which is listed first."""
    if (owner := get_commands().get("runworker", "jobs")) == "jobs":
        return
    with suppress(Exception):  # Another app's command may need a library that is not installed.
        bases = type(load_command_class(owner, "runworker")).__mro__
        if any(base.__module__.startswith("jobs.management.") for base in bases):
            return
    yield Warning(
        f"`manage.py runworker` is the command of {owner}, and runs no jobs.",
        hint="Start workers with `manage.py jobs worker`, and then silence this check. "
        f'Or list "jobs" before "{owner}" in INSTALLED_APPS.',
        id="jobs.W003",
    )
