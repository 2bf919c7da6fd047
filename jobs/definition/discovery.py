"""Imports each app's `tasks` module at start-up, so that the leader knows which tasks recur.

Other queues use that name too. An app may ship a `tasks.py` for Celery that cannot be imported in a
project without Celery, and that is no reason for the project not to start.
"""

import logging
import re
from contextlib import suppress
from importlib import import_module

from django.apps import apps
from django.utils.module_loading import module_has_submodule

from jobs.conf.logs import one_line
from jobs.definition.source_imports import may_use_tasks_api

_skipped: dict[str, str] = {}  # For each module that was left out, its error.


def import_task_modules() -> None:
    for app in apps.get_app_configs():
        if module_has_submodule(app.module, "tasks"):
            name = f"{app.name}.tasks"
            try:
                import_module(name)
            except (Exception, SystemExit) as error:
                if may_use_tasks_api(name):
                    raise
                _skipped[name] = one_line(error)


def import_module_of_pattern(pattern: str) -> None:
    """Try to import the module that a pattern from the settings names before its first wildcard."""
    if module := re.split(r"[*?\[]", pattern)[0].rpartition(".")[0]:
        with suppress(Exception):
            import_module(module)


def warn_of_skipped_modules(logger: logging.Logger) -> None:
    """Only the supervisor calls this, so that neither runners nor other commands repeat it."""
    for name, error in _skipped.items():
        line = "Skipped %s, which cannot be imported and does not seem to use the Tasks API (%s)."
        logger.warning(line, name, error)
