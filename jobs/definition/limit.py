"""`Limit`, which says how many jobs may run at once and how many may start in a span of time."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from jobs.conf.values import LARGEST_COUNT, count, named, plain_function, short_text

SECONDS_BY_UNIT = {"s": 1, "m": 60, "h": 3600, "d": 86_400}

Rate = tuple[int, int]  # So many starts in so many seconds.


def parse_rate(value: object) -> Rate:
    text = value if isinstance(value, str) else ""
    match = re.fullmatch(r"\s*([0-9]{1,10})\s*/\s*(?:([0-9]{1,10})\s*)?([smhd])\s*", text.lower())
    rate = match and (int(match[1]), int(match[2] or 1) * SECONDS_BY_UNIT[match[3]])
    if not rate or not all(1 <= number <= LARGEST_COUNT for number in rate):
        raise ValueError(
            f"must be a count per s, m, h or d, such as '100/m' or '100/10s', not {value!r:.80}"
        )
    return rate


class Numbers(NamedTuple):
    """What a limit allows one key. None means that there is no limit of that kind."""

    max_running: int | None
    rate: Rate | None


class Limit:
    """A limit that any number of tasks may share, over all workers. Its name is its identity.

    `key` gets a job's arguments, and each value that it returns has the limit to itself.
    `max_running` and `rate` may be functions of that value, which are called at each enqueue.
    """

    _rate_option = "rate"  # What the user calls it, for error messages.

    def __init__(
        self,
        name: str,
        max_running: int | Callable[[Any], int | None] | None = None,
        rate: str | Callable[[Any], str | None] | None = None,
        key: Callable[..., object] | None = None,
    ) -> None:
        self.name = named("A limit's name", short_text, name)
        try:
            self._read(max_running, rate, key)
        except ValueError as error:
            raise ValueError(f"The limit {self.name!r}: {error}.") from None

    def __repr__(self) -> str:
        return f"<Limit {self.name!r}>"

    def _read(self, max_running: object, rate: object, key: object) -> None:
        if max_running is None and rate is None and key is None:
            raise ValueError("it needs max_running, rate or key")
        self._as_given = {"max_running": max_running, "rate": rate, "key": key}  # For the admin.
        self._max_running = _number_for_key("max_running", count, max_running)
        self._rate = _number_for_key(self._rate_option, parse_rate, rate)
        self._key = None if key is None else named("key", plain_function, key)

    def _numbers_for(self, key: object) -> Numbers:
        return Numbers(self._max_running(key), self._rate(key))


class TasksOwnLimit(Limit):
    """What `max_running`, `rate_limit` and `limit_key` make. It goes by the path of its task."""

    _rate_option = "rate_limit"

    def __init__(self, max_running: object, rate_limit: object, limit_key: object) -> None:
        self.name = ""
        self._read(max_running, rate_limit, limit_key)


def _number_for_key(option: str, read: Callable[[Any], Any], given: object) -> Callable[..., Any]:
    """A fixed value is checked now. A function's value is checked each time that it is called."""
    if not callable(given):
        fixed = None if given is None else named(option, read, given)
        return lambda key: fixed
    function = named(option, plain_function, given)

    def number_for(key: object) -> Any:
        value = function(key)
        return None if value is None else named(f"The value of the {option} function", read, value)

    return number_for
