"""The options that are in force for a task, in words, for its page."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from django.utils.translation import gettext as _

from jobs.attempt.policy import AttemptPolicy
from jobs.conf.options import current_options
from jobs.definition import overrides, registry
from jobs.definition.limit import Limit
from jobs.definition.options import IsInstanceOf
from jobs.definition.recurrence import Cron, Every
from jobs.definition.tasks_api import Task
from jobs.reports.formatting import format_duration

_PERIODS = ("timeout", "expires", "debounce", "max_delay", "every")
# These are listed only if the task has them.
_OPTIONAL = (
    *("backoff", "retry_on", "on_failure", "expires", "unique", "debounce", "max_delay"),
    *("limit", "fair_key", "atomic", "aliases"),
)


class OptionInForce(NamedTuple):
    name: str  # As the decorator calls it.
    value: str
    source: str  # Empty if the value is the decorator's.


def options_in_force(task: Task[..., Any]) -> list[OptionInForce]:
    options = registry.options_of(task)
    policy = AttemptPolicy.of(options, current_options())
    values: dict[str, object] = {"queue_name": task.queue_name, "priority": task.priority}
    values |= {"max_attempts": policy.max_attempts, "timeout": policy.timeout}
    values |= {name: value for name in _OPTIONAL if (value := getattr(options, name))}
    if isinstance(options.recurrence, Every):
        values["every"] = options.recurrence.period.total_seconds()
    elif isinstance(options.recurrence, Cron):
        values["cron"] = options.recurrence

    sources = {}
    if not registry.is_own_task(task):
        overridden = overrides.overrides_for(
            task.module_path, overrides.TASK_FIELDS + overrides.OPTION_FIELDS
        )
        sources = dict.fromkeys(overridden, _("set by TASK_OPTIONS"))
    for name in policy._fields:
        if getattr(options, name) is None:
            sources[name] = _("the backend's default")
    return [
        OptionInForce(name, _describe(name, value), sources.get(name, ""))
        for name, value in values.items()
    ]


def _describe(name: str, value: Any) -> str:
    if name in _PERIODS:
        return _("none") if math.isinf(value) else _exact_period(value)
    if value is True:
        return _("yes")
    if isinstance(value, IsInstanceOf):
        return ", ".join(map(_name_of, value.classes)) or _("nothing")
    if isinstance(value, Limit):
        given = [(part, each) for part, each in value._as_given.items() if each is not None]
        numbers = ", ".join(f"{part}={_describe(part, each)}" for part, each in given)
        return f"{value.name}: {numbers}" if value.name else numbers
    if isinstance(value, tuple):
        return ", ".join(value)
    return _name_of(value) if callable(value) else str(value)


def _exact_period(seconds: float) -> str:
    if seconds > 1 and seconds % 1:
        return _("%(seconds)s s") % {"seconds": f"{seconds:g}"}
    return format_duration(seconds, all_units=True)


def _name_of(function: Callable[..., object]) -> str:
    """Never its `repr`, which may show a secret that a partial or an object holds."""
    while isinstance(function, partial):
        function = function.func
    named = function if hasattr(function, "__qualname__") else type(function)
    module = getattr(named, "__module__", "builtins")
    return f"{module}.{named.__qualname__}".removeprefix("builtins.")
