"""Arguments, results and progress as JSON text, which must read back as what was written.

A value is checked before it is encoded, so that the error can name the part that cannot be stored.
Only a value that fails the check for its type is converted, so plain JSON is walked once.
"""

import json
import math
from typing import Any

from jobs.exceptions import TooLarge, UnstorableValue
from jobs.store.conversion import Converter

MAX_BYTES = 1024 * 1024
MAX_DEPTH = 100
MAX_META_BYTES = 8 * 1024

Container = tuple[Any, ...] | list[Any] | dict[Any, Any]

dumps = json.JSONEncoder(
    ensure_ascii=False, separators=(",", ":"), allow_nan=False, check_circular=False
).encode
_read = json.JSONDecoder().raw_decode


def decode(text: str) -> Any:
    """Read text that this module wrote. It has no blanks around it, which `json.loads` seeks."""
    return _read(text)[0]


def encode_arguments(
    args: tuple[Any, ...] | list[Any], kwargs: dict[str, Any], *, is_converted: bool = False
) -> str:
    # The list and the dict that hold the arguments do not count toward the limits.
    room = limit = MAX_BYTES + len("[[],{}]")
    try:
        if args:
            room = _measure(args, 0, room, False)
        if kwargs:
            _measure(kwargs, 0, room, False)
        return _write((args, kwargs), limit)
    except _Refusal as refusal:
        if is_converted or not isinstance(refusal, _UnsupportedType):
            # The path starts with a keyword, which is a string, or with a position.
            root = "kwargs" if refusal.path and isinstance(refusal.path[0], str) else "args"
            raise refusal.explain("arguments", root) from None
    args, kwargs = _convert(args, "arguments"), _convert(kwargs, "arguments")
    return encode_arguments(args, kwargs, is_converted=True)


def encode_result(value: object, what: str = "result", *, is_converted: bool = False) -> str:
    """A step's value and an event's payload follow the same rules, under another name."""
    if value is None:
        return "null"
    try:
        _measure((value,), 0, MAX_BYTES + 1, True)
        return _write(value, MAX_BYTES)
    except _Refusal as refusal:
        if is_converted or not isinstance(refusal, _UnsupportedType):
            del refusal.path[:1]
            raise refusal.explain(what, what) from None
    return encode_result(_convert((value,), what)[0], what, is_converted=True)


def encode_meta(meta: object) -> str:
    if not isinstance(meta, dict):
        raise UnstorableValue(f"Cannot store the meta: it must be a dict, not {meta!r:.80}.")
    try:
        _measure(meta, 1, MAX_META_BYTES, False)
        return _write(meta, MAX_META_BYTES)
    except _Refusal as refusal:
        raise refusal.explain("meta", "meta", limit="8 kB") from None


def _convert(container: Container, what: str) -> Any:
    converter = Converter(MAX_BYTES)
    converted = converter.convert(container, MAX_DEPTH)
    if converter.ran_out_of_room:
        raise _Refusal(None).explain(what, "")
    return converted


def _write(value: object, limit: int) -> str:
    try:
        # A lone surrogate has no UTF-8 form, but its backslash form is also its escape in JSON.
        data = dumps(value).encode(errors="backslashreplace")
    except ValueError:
        raise _Refusal("has an integer with more digits than Python will write") from None
    except TypeError:
        # A SimpleLazyObject passes for the value that it wraps everywhere but in the encoder.
        raise _UnsupportedType("holds a lazy object, which is not JSON serializable") from None
    if len(data) > limit:
        raise _Refusal(None)
    return data.decode()


class _Refusal(Exception):
    """Says why a value cannot be stored, and gathers the path to it on its way up."""

    opening = "Cannot store"

    def __init__(self, cause: str | None) -> None:
        self.cause = cause  # None means that the whole is too large.
        self.path: list[object] = []

    def explain(self, what: str, root: str, limit: str = "1 MiB") -> UnstorableValue:
        if self.cause is None:
            return TooLarge(f"Cannot store the {what}: larger than {limit} as JSON.")
        place = "".join(f"[{step!r:.40}]" for step in self.path[:6]) + "..." * (len(self.path) > 6)
        return UnstorableValue(f"{self.opening} the {what}: {root}{place} {self.cause}.")


class _UnsupportedType(_Refusal):
    """A refusal that converting the value may overcome. It opens with the words of Django's."""

    opening = "Unsupported type in"


def _measure(container: Container, depth: int, room: int, coerce_keys: bool) -> int:
    """Check what the container holds, and return `room` less the least size that it can have.

    Counting while walking refuses a huge structure early, before memory is spent on encoding it.
    That includes a small structure that holds the same list over and over, at every level.
    """
    if depth > MAX_DEPTH:
        raise _Refusal(f"is nested deeper than {MAX_DEPTH} levels")
    room -= len(container)
    is_dict = isinstance(container, dict)
    for key, value in container.items() if isinstance(container, dict) else enumerate(container):
        if room < 0:
            break
        if is_dict:
            room -= _measure_key(key, coerce_keys)
        try:
            if isinstance(value, str):
                room -= len(value)
            elif isinstance(value, int):
                room -= 1 + value.bit_length() // 4
            elif isinstance(value, float):
                if not math.isfinite(value):
                    raise _Refusal(f"is {value!r}, and JSON has no NaN or infinity")
                room -= 3
            elif isinstance(value, dict | list | tuple):
                room = _measure(value, depth + 1, room - 1, coerce_keys)
            elif value is not None:
                raise _UnsupportedType(f"is {_describe(value)}, which is not JSON serializable")
        except _Refusal as refusal:
            refusal.path.insert(0, key)
            raise
    if room < 0:
        raise _Refusal(None)
    return room


def _measure_key(key: object, coerce: bool) -> int:
    if isinstance(key, str):
        return len(key)
    if coerce and (key is None or isinstance(key, int | float)):
        return key.bit_length() // 4 if isinstance(key, int) else 1
    raise _UnsupportedType(f"has a key {_describe(key)}, and keys must be strings")


def _describe(value: object) -> str:
    """Any other bytes have become text by the time that a caller sees the refusal."""
    if isinstance(value, bytes):
        return "of type bytes but not UTF-8"
    return f"of type {type(value).__qualname__}"


def clean_text(text: str, limit: int) -> str:
    """Return text that PostgreSQL accepts, with its middle cut out if it is longer than `limit`."""
    if len(text) > limit:
        half = limit // 2
        text = f"{text[:half]} [... {len(text) - 2 * half:,} characters cut ...] {text[-half:]}"
    return text.replace("\0", "\\x00").encode(errors="backslashreplace").decode()


def encode_progress(done: float, total: float | None, message: object) -> str:
    for number in (done, 0 if total is None else total):
        if not isinstance(number, int | float) or not math.isfinite(number):
            raise UnstorableValue(f"Progress is counted in finite numbers, not {number!r}.")
    return dumps({"done": done, "total": total, "message": clean_text(str(message), 1000)})
