"""Asks the version that it runs under what its public surface is.

Apart from the Python names, each answer is a list of short statements that a later version must
still be able to make.
"""

import inspect
import pkgutil
import re
from contextlib import suppress
from datetime import timedelta

from django.apps import apps
from django.core.checks.registry import registry
from django.core.management import CommandError, get_commands, load_command_class
from django.test import override_settings
from django.urls import URLResolver, get_resolver

import jobs
from shop import variables
from shop.signatures import parameters_of
from shop.tasks import echo

OPTION_VALUES = [True, False, 0, 12, 100, 12.5, timedelta(seconds=12), timedelta(days=2), None]


def describe(questions):
    return {
        "python": _python_names(questions["python_names"]),
        "task options": list(_task_options(questions["task_options"])),
        "options": list(_backend_options(questions["options"])),
        "variables": list(variables.effects(questions["base_variables"], questions["variables"])),
        "commands": list(_commands(questions["command_lines"])),
        "routes": list(_routes(get_resolver().url_patterns)),
        "permissions": list(_permissions()),
    }


def _python_names(names):
    """The parameters and the built-in base classes of each of the names that exists."""
    found = {}
    for name in names:
        with suppress(ImportError, AttributeError):
            value = _resolve(name)
            bases = value.__mro__ if inspect.isclass(value) else ()
            found[name] = {
                # A task's parameters are public, because the jobs in the queue hold its arguments.
                "parameters": parameters_of(getattr(value, "func", value)),
                "bases": [base.__name__ for base in bases if base.__module__ == "builtins"],
            }
    return found


def _resolve(name):
    if "(" in name:
        return eval(name, {"jobs": jobs, "task": echo})
    return pkgutil.resolve_name(name)


def _task_options(examples):
    for example in examples:
        with suppress(Exception):  # Each version of Django has its own class for a refusal.
            options = eval(f"dict({example})", {"jobs": jobs, "timedelta": timedelta})
            function = _with_context if "takes_context" in options else _without_arguments
            jobs.task(**options)(function)
            yield f"jobs.task takes {example}"


def _with_context(context):
    pass


def _without_arguments():
    pass


def _backend_options(names):
    """Which values of each option pass the queue's system checks, which refuse unknown options."""
    checks = [check for check in registry.get_checks() if check.__module__.startswith("jobs.")]
    for name in names:
        for value in OPTION_VALUES:
            backend = {"BACKEND": "jobs.backend.PostgresBackend", "QUEUES": []}
            with override_settings(TASKS={"default": backend | {"OPTIONS": {name: value}}}):
                messages = [message for check in checks for message in check(app_configs=None)]
            if not any(message.is_serious() for message in messages):
                yield f"{name} takes {value!r}"


def _commands(lines):
    for line in lines:
        name, *arguments = line.split()
        with suppress(KeyError, CommandError):
            parser = load_command_class(get_commands()[name], name).create_parser("manage.py", name)
            parser.parse_args(arguments)
            yield f"manage.py takes {line}"


def _routes(patterns, prefix="/", namespace=""):
    """Each path, and its name for `reverse`. What a view calls its parameters is its own affair."""
    for pattern in patterns:
        path = prefix + re.sub(r"<(\w+:)?\w+>", r"<\1>", str(pattern.pattern))
        if isinstance(pattern, URLResolver):
            inner = f"{namespace}{pattern.namespace}:" if pattern.namespace else namespace
            yield from _routes(pattern.url_patterns, path, inner)
        else:
            yield f"{path} is a route"
            if pattern.name:
                yield f"{path} is named {namespace}{pattern.name}"


def _permissions():
    for model in apps.get_models():
        meta = model._meta
        defaults = [f"{action}_{meta.model_name}" for action in meta.default_permissions]
        for codename in [*defaults, *dict(meta.permissions)]:
            yield f"{meta.app_label}.{codename}"
