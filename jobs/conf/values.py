"""Readers for the kinds of value that options take.

Each raises ValueError with a phrase such as "must be ...", which the caller puts after the name of
the option. What they return is of a plain type, even if an enum's member was given, because
values are sent to the database and between a worker's processes.
"""

import inspect
import logging
import math
import re
from collections.abc import Callable
from datetime import timedelta
from typing import Any, Literal, TypeVar

Value = TypeVar("Value")

# This keeps every sum of a period and a time inside what PostgreSQL and Python can hold.
LONGEST_PERIOD = timedelta(days=365_000).total_seconds()
LARGEST_COUNT = 2**31 - 1  # The largest value of an integer column.
LONGEST_TEXT = 255  # Keys and names are part of index entries, whose size PostgreSQL limits.
_UNSTORABLE_CHARACTER = re.compile(r"[\0\ud800-\udfff]")


def named(name: str, read: Callable[[Any], Value], value: object) -> Value:
    """Call a reader, and put the name of what is being read in front of its complaint."""
    try:
        return read(value)
    except ValueError as error:
        raise ValueError(f"{name} {error}") from None


def period(value: object, *, allow_zero: bool = False) -> float:
    """Read a `timedelta` or a number, and return it as seconds."""
    seconds = value.total_seconds() if isinstance(value, timedelta) else value
    if isinstance(seconds, bool) or not isinstance(seconds, int | float):
        raise ValueError(f"must be a timedelta or a number of seconds, not {value!r}")
    if seconds > LONGEST_PERIOD:
        raise ValueError(f"must be shorter than 1,000 years, not {value!r}")
    if seconds < 0 or math.isnan(seconds) or (seconds == 0 and not allow_zero):
        least = "zero or more" if allow_zero else "more than zero"
        raise ValueError(f"must be {least}, not {value!r}")
    return float(seconds)


def time_left(value: object) -> float:
    """Read a delay. One that was worked out as "until then" is negative if that time has passed."""
    length = max(value, timedelta(0)) if isinstance(value, timedelta) else value
    return period(length, allow_zero=True)


def count(value: object, *, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not least <= value <= LARGEST_COUNT:
        raise ValueError(f"must be a whole number from {least} to {LARGEST_COUNT}, not {value!r}")
    return int(value)


def plain_text(text: str) -> str:
    """For a member of an enum that mixes in `str`, `str()` would give its name, not its value."""
    return str.__str__(text)


def short_text(value: object) -> str:
    """Read a key or a name."""
    if not isinstance(value, str):
        raise ValueError(f"must be a string, not {value!r:.80}")
    if not value.strip():
        raise ValueError("must not be empty")
    if len(value) > LONGEST_TEXT:
        raise ValueError(f"must have at most {LONGEST_TEXT} characters, not {len(value):,}")
    if _UNSTORABLE_CHARACTER.search(value):
        raise ValueError("must not hold a NUL or a lone surrogate, which PostgreSQL cannot store")
    return plain_text(value)


def function(value: object) -> Callable[..., object]:
    if not callable(value):
        raise ValueError(f"must be a function, not {value!r}")
    return value


def plain_function(value: object) -> Callable[..., object]:
    """Read a function whose value is used at once. Nothing would await a coroutine."""
    if inspect.iscoroutinefunction(value):
        raise ValueError(f"must not be an async def, as {value!r} is")
    return function(value)


def flag_or_auto(value: object) -> bool | Literal["auto"]:
    if isinstance(value, bool):
        return value
    if value != "auto":
        raise ValueError(f'must be "auto", True or False, not {value!r}')
    return "auto"


def flag(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"must be True or False, not {value!r}")
    return value


def log_level(value: object) -> int:
    """Read the name of a level in upper or lower case, or its number."""
    level = value
    if isinstance(value, str):
        level = logging.getLevelNamesMapping().get(value.strip().upper())
    if isinstance(level, bool) or not isinstance(level, int) or level < 0:
        raise ValueError(f'must be a level of logging, such as "INFO", or None, not {value!r}')
    return int(level)


def patterns(value: object) -> tuple[str, ...]:
    """Read `fnmatch` patterns. A lone string is refused, or each of its letters would be one."""
    if isinstance(value, list | tuple | set) and all(isinstance(each, str) for each in value):
        return tuple(each.strip() for each in value)
    raise ValueError(f'must be a list of patterns, such as ["shop.tasks.*"], not {value!r}')
