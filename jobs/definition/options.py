"""The options that `jobs.task` adds to a Django task, read and checked."""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any

from jobs.conf.values import LARGEST_COUNT, count, period, plain_text
from jobs.definition.recurrence import Cron, Every, Recurrence
from jobs.definition.signatures import read_signature

SECONDS_BY_UNIT = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


@dataclass(frozen=True, slots=True)
class TaskOptions:
    """One task's options. Where one is None, the backend's option applies, if there is one."""

    max_attempts: int | None = None
    backoff: Callable[[int, BaseException], timedelta] | None = None
    timeout: float | None = None  # Infinite if the task was given `timeout=None`.
    aliases: tuple[str, ...] = ()
    recurrence: Recurrence | None = None
    unique: bool | Callable[..., object] = False
    max_running: int | None = None
    rate_limit: tuple[int, int] | None = None  # So many starts in so many seconds.
    limit_key: Callable[..., object] | None = None
    retry_on: Callable[[BaseException], object] | None = None  # Classes have become a function.
    expires: float | None = None
    on_failure: Callable[[Any], object] | None = None


NO_OPTIONS = TaskOptions()


def parse_rate(value: object) -> tuple[int, int]:
    text = value if isinstance(value, str) else ""
    match = re.fullmatch(r"\s*([0-9]{1,10})\s*/\s*([smhd])\s*", text.lower())
    if not match or not 1 <= int(match[1]) <= LARGEST_COUNT:
        raise ValueError(f"must be a count per s, m, h or d, such as '100/m', not {value!r}")
    return int(match[1]), SECONDS_BY_UNIT[match[2]]


def _function(value: object) -> Callable[..., object]:
    if not callable(value):
        raise ValueError(f"must be a function, not {value!r}")
    return value


def _retry_on(value: object) -> Callable[[BaseException], object]:
    if callable(value) and not isinstance(value, type):
        return _plain_function(value)
    classes = tuple(value) if isinstance(value, list | tuple | set | frozenset) else (value,)
    if not all(isinstance(each, type) and issubclass(each, BaseException) for each in classes):
        raise ValueError(f"must be exception classes or a function, not {value!r}")
    return lambda error: isinstance(error, classes)


def _plain_function(value: Callable[..., object]) -> Callable[..., object]:
    if inspect.iscoroutinefunction(value):  # Its coroutine would always count as true.
        raise ValueError(f"must not be an async def, as {value!r} is")
    return value


def _hook(value: object) -> object:
    if hasattr(value, "enqueue"):
        raise ValueError("must be a function, not a task. It gets a job of its own anyway")
    try:
        read_signature(_function(value)).bind("the result")
    except TypeError as error:
        raise ValueError(f"is called with one argument, the result ({error})") from None
    return value


def _paths(value: object) -> tuple[str, ...]:
    if isinstance(value, Iterable) and not isinstance(value, str):
        paths = tuple(value)
        if all(isinstance(path, str) for path in paths):
            return tuple(map(plain_text, paths))
    raise ValueError(f"must be a list of dotted paths, not {value!r}")


READERS: dict[str, Callable[[Any], Any]] = {
    "max_attempts": count,
    "backoff": _function,
    "timeout": period,
    "aliases": _paths,
    "every": lambda value: Every(timedelta(seconds=period(value))),
    "unique": lambda value: value if isinstance(value, bool) else _function(value),
    "max_running": count,
    "rate_limit": parse_rate,
    "limit_key": _function,
    "retry_on": _retry_on,
    "expires": period,
    "on_failure": _hook,
}
OPTION_NAMES = frozenset({*READERS, "cron", "cron_timezone"})


def read_task_options(given: Mapping[str, Any]) -> TaskOptions:
    """Read the options, or raise ValueError with a phrase that starts with an option's name."""
    zone = given.get("cron_timezone")
    zone_name = plain_text(zone) if isinstance(zone, str) else zone
    readers = READERS | {"cron": partial(Cron.parse, zone_name=zone_name)}
    # `timeout=None` lifts the backend's TIMEOUT, which leaving the option out does not.
    values: dict[str, Any] = {"timeout": float("inf")} if "timeout" in given else {}
    for name, read in readers.items():
        if given.get(name) is not None:
            try:
                values[name] = read(given[name])
            except ValueError as error:
                raise ValueError(f"{name} {error}") from None
    every, cron = values.pop("every", None), values.pop("cron", None)
    if every and cron:
        raise ValueError("every and cron exclude each other")
    if zone is not None and not cron:
        raise ValueError("cron_timezone needs cron")
    if "limit_key" in values and not {"max_running", "rate_limit"} & given.keys():
        raise ValueError("limit_key needs max_running or rate_limit")
    return TaskOptions(**values, recurrence=every or cron)
