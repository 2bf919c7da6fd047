"""Functions that each read one environment variable as a certain type.

A blank variable counts as unset. A bad value raises an error that names the variable and gives an
example of a good one.
"""

import os
import re
from collections.abc import Collection
from datetime import timedelta
from typing import NoReturn, TypeVar
from urllib.parse import urlsplit

import isodate
from django.core.exceptions import ImproperlyConfigured

Default = TypeVar("Default")

TRUE_WORDS = {"true", "yes", "on", "1"}
FALSE_WORDS = {"false", "no", "off", "0"}
# Periods are subtracted from the current time. This limit keeps the result a valid date.
MAX_DURATION = timedelta(days=36500)
NUMBER = r"[0-9]{1,12}(?:[.,][0-9]+)?"
DURATION = re.compile(
    rf"P({NUMBER}W)?({NUMBER}D)?(T(?=.)({NUMBER}H)?({NUMBER}M)?({NUMBER}S)?)?", re.ASCII
)


def reject(name: str, expected: str, example: str, *, secret: bool = False) -> NoReturn:
    """Stop start-up because of this variable. With `secret`, the error does not show its value."""
    value = text(name)
    found = "is not set" if value is None else "is not valid" if secret else f"is {value[:80]!r}"
    raise ImproperlyConfigured(
        f"{name} {found}. It must be {expected}, for example {name}={example}"
    ) from None


def text(name: str) -> str | None:
    return os.environ.get(name, "").strip() or None


def password(name: str) -> str:
    """Read a password, keeping any spaces around it.

    A line break at its end is dropped, because a secret that was made from a file often has one.
    """
    return os.environ.get(name, "").rstrip("\r\n")


def boolean(name: str, default: bool = False) -> bool:
    if (value := text(name)) is None:
        return default
    if value.lower() not in TRUE_WORDS | FALSE_WORDS:
        reject(name, "true or false", "true")
    return value.lower() in TRUE_WORDS


def choice(name: str, default: str, choices: Collection[str]) -> str:
    value = (text(name) or default).lower()
    if value not in choices:
        reject(name, f"one of {', '.join(choices)}", default)
    return value


def integer(
    name: str, default: Default, minimum: int = 1, maximum: int | None = None
) -> int | Default:
    if (value := text(name)) is None:
        return default
    is_number = re.fullmatch("[0-9]{1,15}", value)
    if not is_number or not minimum <= int(value) <= (maximum or int(value)):
        allowed_range = f"from {minimum} to {maximum}" if maximum else f"of {minimum} or more"
        reject(name, f"a whole number {allowed_range}", str(default or 512))
    return int(value)


def port(name: str, default: int) -> int:
    return integer(name, default, maximum=65535)


def seconds(name: str, default: int) -> timedelta:
    value = text(name) or str(default)
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,6})?", value) or not float(value):
        reject(name, "a number of seconds above zero", str(default))
    return timedelta(seconds=float(value))


def duration(name: str, default: str) -> timedelta:
    value = (text(name) or default).upper()
    # isodate also accepts months and years. They have no fixed length, so DURATION excludes them.
    try:
        period: timedelta | None = (
            isodate.parse_duration(value) if DURATION.fullmatch(value) else None
        )
    except (ValueError, OverflowError):
        period = None
    if not period or period > MAX_DURATION:
        expected = (
            "an ISO 8601 duration above zero and up to 36500 days, in weeks, days, hours, "
            "minutes or seconds (P2W, P30D, PT1H, PT5M, PT0.5S)"
        )
        reject(name, expected, default)
    return period


def rate(name: str) -> str | None:
    if (value := text(name)) is None:
        return None
    match = re.fullmatch(r"([1-9][0-9]{0,8}) ?/ ?([smhd])", value.lower())
    if not match:
        reject(name, "a count per s, m, h or d", "100/m")
    return "/".join(match.groups())


def url(name: str, example: str, *, with_path: bool = False) -> str | None:
    """Read an http or https address.

    The result has no trailing slash, and its host and port are spelled as a browser spells them in
    the Origin header, so that the two can be compared.
    """
    if (value := text(name)) is None:
        return None
    expected = "an http or https address" + ("" if with_path else " with no path")
    try:
        parts = urlsplit(value)
        host, number = (parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError:
        reject(name, expected, example, secret="@" in value)
    path = parts.path.rstrip("/")
    default_port = {"http": 80, "https": 443}.get(parts.scheme)
    if (
        not default_port
        or not re.fullmatch(r"[\w.:-]+", host)
        or re.search(r"[\s?#@]", value)
        or (path and not with_path)
    ):
        reject(name, expected, example, secret="@" in value)
    host = f"[{host}]" if ":" in host else host
    return f"{parts.scheme}://{host}{'' if number in (None, default_port) else f':{number}'}{path}"


def require_if_any_set(name: str, example: str, dependents: Collection[str]) -> None:
    """Require `name` if any of `dependents` is set, since they would be ignored without it."""
    if text(name) is None and (given := next(filter(text, dependents), None)):
        reject(name, f"set when {given} is", example)
