"""Reads `.env`. A line that cannot be read is an error; it is never skipped.

This is the only module that uses `dotenv.parser`, which python-dotenv does not document. The
documented `dotenv_values` will not do: it skips a bad line with only a log message, and it tells
neither a value's line number nor how the value was quoted. If an upgrade changes the parser,
tests/eventail/test_library_internals.py fails.
"""

import io
import re
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured
from dotenv.parser import Binding, parse_stream

VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
VARIABLE_REFERENCE = re.compile(r"\$\{\w+[^}]*\}|^\$[A-Z_]+$")


def read_env_file(path: Path) -> dict[str, str]:
    """Return the variables in the file, or none if there is no such file."""
    if not path.is_file():
        return {}
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ImproperlyConfigured(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    values = {}
    for binding in parse_stream(io.StringIO(text)):
        if problem := _problem_with(binding):
            # The line may hold a secret, so only its number is shown.
            raise ImproperlyConfigured(f"{path}, line {_line_number(binding)}: {problem}")
        if binding.key and binding.value is not None:
            values[binding.key] = binding.value
    return values


def _problem_with(binding: Binding) -> str | None:
    """Say what is wrong with one entry of the file, or return None if it is fine."""
    name, value = binding.key, binding.value
    if name is None and not binding.error:
        return None  # A comment, or blank lines at the end of the file.
    if name is None or value is None or not VARIABLE_NAME.fullmatch(name) or "\0" in value:
        return "expected NAME=value, such as PORT=3000, with any quotes closed."
    if value.startswith(tuple("\u2018\u2019\u201c\u201d")):
        return f"{name} is in curly quotes. Use straight ones."
    if VARIABLE_REFERENCE.search(value) and not re.match(r"[^=]*=\s*'", binding.original.string):
        return (
            f"{name} refers to another variable, and references are not expanded. "
            "Write the value out, or put it in single quotes if the $ is part of it."
        )
    return None


def _line_number(binding: Binding) -> int:
    """The line that the entry is on. The parser reports the first of any blank lines before it."""
    text = binding.original.string
    return binding.original.line + text[: len(text) - len(text.lstrip())].count("\n")
