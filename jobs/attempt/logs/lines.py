"""A log record as the line that is stored: a JSON array of bounded size.

Text is only ever cut at its end. A cut in the middle could take away `password=` and leave the
value, which no mask would then know for a secret.
"""

import logging
import re
import traceback
from typing import NamedTuple

from jobs.store.payload import decode, dumps

# These are bytes, which JSON can double. A line so stays below 34 kB, and up to 36 kB Linux writes
# to a socket all or nothing. The exception that stops a task cannot leave half a message behind.
MAX_MESSAGE = MAX_TRACEBACK = 8000
MAX_TRACEBACK_PART = 2000  # A part is one frame, or one exception's message.
MAX_NAME = 200

# This stands where text was cut. No record can bring it, since control characters are escaped.
CUT = "\x18"
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")


class Line(NamedTuple):
    """One record. Its text may have several lines, as it does with a traceback."""

    time: float  # On the clock of the worker's host.
    level: int
    level_name: str
    logger: str
    text: str


def encode_line(record: logging.LogRecord) -> bytes:
    """This changes nothing on the record, which the project's formatters have yet to see."""
    text = _fit(_message_of(record), MAX_MESSAGE)
    if parts := _traceback_parts(record):
        text += "\n" + _last_parts(parts)
    names = _fit(str(record.levelname), MAX_NAME), _fit(str(record.name), MAX_NAME)
    return dumps(Line(round(record.created, 3), record.levelno, *names, text)).encode()


def decode_line(line: bytes) -> Line:
    return Line(*decode(line.decode()))


def _message_of(record: logging.LogRecord) -> str:
    try:
        return record.getMessage()
    except Exception as error:  # The arguments do not fit the format, or their `__str__` raises.
        template = record.msg if isinstance(record.msg, str) else type(record.msg).__name__
        return f"(could not be formatted: {type(error).__name__}) {template[: MAX_MESSAGE + 1]}"


def _traceback_parts(record: logging.LogRecord) -> list[str]:
    if record.exc_text:  # A filter has set it, perhaps to hide something.
        return [record.exc_text]
    if record.exc_info and record.exc_info[1] is not None:
        return traceback.format_exception(*record.exc_info)
    return record.stack_info.splitlines() if record.stack_info else []


def _last_parts(parts: list[str]) -> str:
    """The end of a traceback says most, so whole parts are left out at its start."""
    kept, room = [], MAX_TRACEBACK
    for part in reversed(parts):
        text = _fit(part.removesuffix("\n"), MAX_TRACEBACK_PART)
        if (room := room - len(text.encode()) - 1) < 0:
            kept.append("[... the start of this traceback was cut ...]")
            break
        kept.append(text)
    return "\n".join(reversed(kept))


def _fit(text: str, limit: int) -> str:
    """Return text that PostgreSQL accepts. Only its start is looked at, however long it is."""
    escaped = _CONTROL_CHARACTER.sub(lambda match: f"\\x{ord(match[0]):02x}", text[: limit + 1])
    data = escaped.encode(errors="backslashreplace")
    if len(data) <= limit:
        return data.decode()
    return f"{data[:limit].decode(errors='ignore')}\n{CUT}"
