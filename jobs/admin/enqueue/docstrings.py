"""Reads a task's summary and its parameters' descriptions from its docstring.

It knows the styles of Google, Sphinx and NumPy. In each of them, a description begins on a line
that starts with the parameter's name, and goes on in the lines that are indented further.
"""

import inspect
import re
from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import Any

_HEADING = re.compile(r"(args|arguments|(keyword|other) \w+|param(eter)?s|returns|raises):?", re.I)
_NAME = r"[\\*]*(?P<name>\w+)"
_SPHINX = re.compile(
    rf":(?:param|parameter|arg|argument|key|keyword) (?:[^:]* )?{_NAME}:(?P<text>.*)"
)
_GOOGLE = re.compile(rf"{_NAME}(?: ?\(.*?\))?(?::| --)(?P<text>.*)")
_NUMPY = re.compile(rf"{_NAME}(?: ?:.*)?(?P<text>)")  # What follows the colon is the type.


def read_summary(function: Callable[..., Any]) -> str:
    """The first paragraph, on one line."""

    def is_prose(line: str) -> bool:
        return bool(line) and not (line.startswith(":") or _HEADING.fullmatch(line))

    return " ".join(takewhile(is_prose, map(str.strip, _lines(function))))


def read_descriptions(function: Callable[..., Any]) -> dict[str, str]:
    """By name. Some of the names may be those of other things than parameters."""
    descriptions: dict[str, str] = {}
    for name, text in _entries(_lines(function)):
        if text:
            descriptions.setdefault(name, text)
    return descriptions


def _lines(function: Callable[..., Any]) -> list[str]:
    return (inspect.getdoc(function) or "").splitlines()


def _entries(lines: list[str]) -> Iterator[tuple[str, str]]:
    has_underlined_headings = any(set(line.strip()) == {"-"} for line in lines)
    style = _NUMPY if has_underlined_headings else _GOOGLE
    for index, line in enumerate(lines):
        if entry := _SPHINX.fullmatch(line.strip()) or style.fullmatch(line.strip()):
            text = " ".join([entry["text"], *_indented_below(line, lines[index + 1 :])])
            yield entry["name"], " ".join(text.split())


def _indented_below(first: str, rest: list[str]) -> Iterator[str]:
    indent = first.removesuffix(first.lstrip()) + " "
    return takewhile(lambda line: line.startswith(indent) or not line.strip(), rest)
