"""The options that `jobs.task` adds to a Django task, read and checked."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from jobs.conf.values import (
    LONGEST_PERIOD,
    count,
    flag,
    function,
    named,
    period,
    plain_function,
    plain_text,
)
from jobs.definition.limit import Limit, TasksOwnLimit
from jobs.definition.recurrence import Recurrence, read_recurrence
from jobs.definition.signatures import read_signature

RECURRENCE_OPTIONS = ("every", "cron", "cron_timezone")
OWN_LIMIT_OPTIONS = ("max_running", "rate_limit", "limit_key")


@dataclass(frozen=True, slots=True)
class TaskOptions:
    """One task's options. Where one is None, the backend's option applies, if there is one."""

    max_attempts: int | None = None
    backoff: Callable[[int, BaseException], timedelta] | None = None
    timeout: float | None = None  # Infinite if the task was given `timeout=None`.
    aliases: tuple[str, ...] = ()
    recurrence: Recurrence | None = None
    unique: bool | Callable[..., object] = False
    debounce: float | None = None  # With this, `unique` and `max_delay` are set too.
    max_delay: float | None = None
    limit: Limit | None = None  # The OWN_LIMIT_OPTIONS have become one too.
    fair_key: Callable[..., object] | None = None
    retry_on: Callable[[BaseException], object] | None = None  # Classes have become a function.
    expires: float | None = None
    on_failure: Callable[[Any], object] | None = None
    atomic: bool = False


NO_OPTIONS = TaskOptions()


@dataclass(frozen=True, slots=True)
class IsInstanceOf:
    """The function that `retry_on` becomes when it is given classes, which the admin can name."""

    classes: tuple[type[BaseException], ...]

    def __call__(self, error: BaseException) -> bool:
        return isinstance(error, self.classes)


def _retry_on(value: object) -> Callable[[BaseException], object]:
    if callable(value) and not isinstance(value, type):
        return plain_function(value)
    classes = tuple(value) if isinstance(value, list | tuple | set | frozenset) else (value,)
    if not all(isinstance(each, type) and issubclass(each, BaseException) for each in classes):
        raise ValueError(f"must be exception classes or a function, not {value!r}")
    return IsInstanceOf(classes)


def _limit(value: object) -> Limit:
    if not isinstance(value, Limit):
        raise ValueError(f"must be a jobs.Limit, not {value!r}")
    return value


def _hook(value: object) -> object:
    if hasattr(value, "enqueue"):
        raise ValueError("must be a function, not a task. It gets a job of its own anyway")
    try:
        read_signature(function(value)).bind("the result")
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
    "backoff": function,
    "timeout": period,
    "aliases": _paths,
    "unique": lambda value: value if isinstance(value, bool) else function(value),
    "debounce": period,
    "max_delay": period,
    "limit": _limit,
    "fair_key": plain_function,
    "retry_on": _retry_on,
    "expires": period,
    "on_failure": _hook,
    "atomic": flag,
}
OPTION_NAMES = frozenset({*READERS, *OWN_LIMIT_OPTIONS, *RECURRENCE_OPTIONS})


def read_task_options(given: Mapping[str, Any]) -> TaskOptions:
    """Read the options, or raise ValueError with a phrase that starts with an option's name."""
    # `timeout=None` lifts the backend's TIMEOUT, which leaving the option out does not.
    values: dict[str, Any] = {"timeout": float("inf")} if "timeout" in given else {}
    for name, read in READERS.items():
        if given.get(name) is not None:
            values[name] = named(name, read, given[name])
    values["recurrence"] = read_recurrence(*map(given.get, RECURRENCE_OPTIONS))
    _add_own_limit(values, given)
    _complete_debounce(values)
    return TaskOptions(**values)


def _add_own_limit(values: dict[str, Any], given: Mapping[str, Any]) -> None:
    max_running, rate_limit, limit_key = own = [given.get(name) for name in OWN_LIMIT_OPTIONS]
    if "limit" in values and any(value is not None for value in own):
        raise ValueError("limit excludes max_running, rate_limit and limit_key")
    if limit_key is not None:
        named("limit_key", plain_function, limit_key)
        if not {"max_running", "rate_limit"} & given.keys():
            raise ValueError("limit_key needs max_running or rate_limit")
    if max_running is not None or rate_limit is not None:
        values["limit"] = TasksOwnLimit(max_running, rate_limit, limit_key)


def _complete_debounce(values: dict[str, Any]) -> None:
    if "debounce" not in values:
        if "max_delay" in values:
            raise ValueError("max_delay needs debounce")
        return
    if "expires" in values:
        raise ValueError("debounce and expires exclude each other")
    debounce = values["debounce"]
    if values.setdefault("max_delay", min(10 * debounce, LONGEST_PERIOD)) < debounce:
        raise ValueError("max_delay must not be shorter than debounce")
    values["unique"] = values.get("unique") or True
