"""The backend's option `TASK_OPTIONS`, which gives options to tasks by patterns of their paths.

A bad entry is left out, like any bad option of the backend. The system checks report it, and so no
worker starts with it.
"""

import difflib
import logging
from collections.abc import Callable, Collection, Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any

from django.conf import settings
from django.utils.module_loading import import_string

from jobs.conf.caching import cache_until_tasks_setting_changes
from jobs.conf.options import backend_alias, unread_option
from jobs.conf.values import plain_text
from jobs.definition.options import READERS
from jobs.definition.queue_names import check_queue_name

logger = logging.getLogger("jobs")

# These are fields of Django's task. They are read as it is defined, so they must import nothing.
TASK_FIELDS = ("queue_name", "priority")
# These are fields of our `TaskOptions`, and are read when they are first needed.
OPTION_FIELDS = ("max_attempts", "timeout", "backoff", "retry_on", "expires", "limit", "on_failure")
_MAY_BE_DOTTED_PATHS = ("backoff", "retry_on", "limit", "on_failure")

PRIORITIES = range(-100, 101)  # These are what Django allows.


def overrides_for(path: str, names: Collection[str]) -> dict[str, Any]:
    """Return the values that the setting gives this task, for those of the options that it sets."""
    values = {}
    for pattern, given in entries().items():
        if fnmatchcase(path, pattern):
            for name in given.keys() & names:
                try:
                    values[name] = _read(name, given[name])
                except ValueError as error:
                    logger.error("TASK_OPTIONS[%r] is left out: %s %s.", pattern, name, error)
    return values


@cache_until_tasks_setting_changes
def entries() -> dict[str, Mapping[str, Any]]:
    """Return the options of each pattern, in the order of the setting."""
    given = unread_option("TASK_OPTIONS", {})
    items = given.items() if isinstance(given, Mapping) else ()
    return {
        pattern: options
        for pattern, options in items
        if isinstance(pattern, str) and isinstance(options, Mapping)
    }


def find_faults() -> Iterator[str]:
    """Yield a sentence for each part of the setting that cannot be used."""
    given, known = unread_option("TASK_OPTIONS", {}), TASK_FIELDS + OPTION_FIELDS
    if not isinstance(given, Mapping):
        yield f"TASK_OPTIONS must be a dict of patterns and their options, not {given!r:.80}."
        return
    for pattern, options in given.items():
        place = f"TASK_OPTIONS[{pattern!r:.80}]"
        if pattern not in entries():
            yield f"{place} must be like {{'shop.tasks.*': {{'max_attempts': 3}}}}."
            continue
        for name, value in options.items():
            if name not in known:
                guess = difflib.get_close_matches(str(name).lower(), known, n=1)
                hint = f"Is it {guess[0]!r}?" if guess else f"It can set {', '.join(known)}."
                yield f"{place} cannot set {name!r}. {hint}"
                continue
            try:
                _read(name, value)
            except ValueError as error:
                yield f"{place}: {name} {error}."


def _read(name: str, value: object) -> Any:
    if name in TASK_FIELDS:
        return _TASK_FIELD_READERS[name](value)
    if value is None:  # As in the decorator, this means no timeout at all, or else the default.
        return float("inf") if name == "timeout" else None
    if name in _MAY_BE_DOTTED_PATHS:
        value = tuple(map(_import, value)) if isinstance(value, list | tuple) else _import(value)
    return READERS[name](value)


def _import(value: object) -> object:
    if not isinstance(value, str):
        return value
    try:
        return import_string(value if "." in value else f"builtins.{value}")
    except Exception as error:
        raise ValueError(f"names {value!r}, which cannot be imported ({error})") from None


def _queue_name(value: Any) -> str:
    try:
        check_queue_name(value)
    except ValueError as error:
        raise ValueError(f"is refused ({str(error).rstrip('.')})") from None
    allowed = settings.TASKS[backend_alias()].get("QUEUES", ["default"])
    if allowed and value not in allowed:
        raise ValueError(f"is {value!r}, which is not among the backend's QUEUES")
    return plain_text(value)


def _priority(value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or value not in PRIORITIES:
        raise ValueError(f"must be a whole number from -100 to 100, not {value!r}")
    return int(value)


_TASK_FIELD_READERS: dict[str, Callable[[Any], Any]] = {
    "queue_name": _queue_name,
    "priority": _priority,
}
