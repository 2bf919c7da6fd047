"""Finds a secret's name in a text, and with it the place where the value begins."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from jobs.masking.rules import (
    NAME_FIELDS,
    SECRET_WORDS,
    VALUE_FIELDS,
    is_secret_name,
    is_secret_option,
    names_a_secret,
)
from jobs.masking.value_ends import OPENING_QUOTE, QUOTE, Syntax, end_of_quotation, line_before

_WORD = re.compile(f"{SECRET_WORDS}|bearer".encode())
_NAME_CHARACTERS = re.compile(r"[\w.-]*+")
# A name in quotes may have more words. It is a key, or an item of a list.
_AFTER_A_QUOTED_NAME = re.compile(
    rf"""
    (?P<more>[ \w.\[\]/-]{{0,60}}+) (?P<quote>{QUOTE})
    (?: [ \t]*+ (?::|=>) \s*+ | \]? [ \t]*+ =(?!=) [ \t]*+ | (?P<comma>,) \s*+ )
    """,
    re.VERBOSE,
)
_AFTER_A_NAME = re.compile(
    r"""
    # Brackets may come before "=", as in `user[password]=` and PostgreSQL's `Key (token)=`.
    (?:\[[\w'"]{0,60}+\] | [\])] | %5[dD]){0,4} [ \t]*+ (?:=>|:=|=(?!=)|%3[dD]) [ \t]*+
  | [ \t]*+ (?P<colon>:) (?!:|//) [ \t]*+
  | (?P<tag>>) (?=[^<]{1,2000}+</)
  | (?P<space>[ \t]++) (?P<option>(?=--\w))?
    """,
    re.VERBOSE,
)
_BEFORE_A_KEY = re.compile(r"(?:^|[{,])\s*+[bru]?\\*+$")
_BEFORE_A_PAIR = re.compile(r"[(\[](?:\s|\\n)*+[bru]?\\*+$")
_LONG_OPTION = re.compile(rf"[bru]?{QUOTE}--\w")
_QUOTE_OR_DIGIT = re.compile(rf"[bru]?{QUOTE}|\d")
_THIRD_ITEM = re.compile(r",\s*+[^\s)\]]")
_EXCEPTION_CLASS = re.compile(r"[A-Z]\w*(?:Error|Exception|Warning)")
# These two are for "https://example.com/oauth/token: 503 Service Unavailable".
_STATUS = re.compile(r": [45]\d\d(?!\S)")
_URL_UP_TO_A_SLASH = re.compile(r"://\S*/$")
_LONGEST_ITEM = 500

_FIELD = rf"(?P<quote>{QUOTE})?[ ]?[:=][ ]*+"
_VALUE_FIELD = re.compile(rf"(?:{'|'.join(VALUE_FIELDS)}){_FIELD}", re.IGNORECASE)
_PART_OF_AN_OBJECT = re.compile(
    r"(?P<open>[{(])|(?P<close>[})]|\n[ ]*+[\n-])"  # In YAML, a dash begins the next object.
    rf"|(?:(?P<name>{'|'.join(NAME_FIELDS)})|{'|'.join(VALUE_FIELDS)}){_FIELD}",
    re.IGNORECASE,
)
_NAME_IN_A_FIELD = re.compile(rf"""[bru]?{QUOTE}([^"'\\]{{1,200}}+)|([\w.-]{{1,200}}+)""")


class Label(NamedTuple):
    """Says that a secret's value begins at `end`."""

    end: int
    syntax: Syntax


def find_labels(text: str) -> Iterator[Label]:
    """In no particular order."""
    # Unlike `text.lower()`, this keeps each character in its place.
    lowered = text.encode("ascii", "replace").lower()
    position = 0
    while word := _WORD.search(lowered, position):
        position = word.start() + _name_length(text, word.start())
        after = _AFTER_A_QUOTED_NAME.match(text, position)
        if after and _quotes_a_secrets_name(line_before(text, position), after):
            yield Label(after.end(), Syntax.COLLECTION)
        after = _AFTER_A_NAME.match(text, position)
        if after and (syntax := _syntax_after(line_before(text, position), after)):
            yield Label(after.end(), syntax)
    if position and _VALUE_FIELD.search(text):
        yield from _labels_in_objects(text)


def _syntax_after(line: str, after: re.Match[str]) -> Syntax | None:
    """None unless `line` ends with a secret's name, and a value follows it."""
    start = len(line) - _name_length(line[::-1], 0)
    before, name = line[:start], line[start:]
    if after["space"]:
        if name.lower().endswith("bearer"):
            return Syntax.WORD
        return Syntax.ASSIGNMENT if is_secret_option(name) and after["option"] is None else None
    # The name may follow an escape, such as \n or %3F, whose end looks like a part of it.
    escape = {"\\": 1, "%": 2}.get(before[-1:], 0)
    if not (is_secret_name(name) or is_secret_name(name[escape:])):
        return None
    if after["tag"]:
        return Syntax.ELEMENT if before.endswith(("<", ":")) else None
    if after["colon"]:
        return None if _is_class_or_address(before, name, after) else Syntax.HEADER
    return Syntax.QUERY if before.endswith(("?", "&", "&amp;", "%")) else Syntax.ASSIGNMENT


def _quotes_a_secrets_name(line: str, after: re.Match[str]) -> bool:
    before, _, name = (line + after["more"]).rpartition(after["quote"][-1])
    text, start = after.string, after.end()
    if not after["comma"]:
        # The start of a key may have been cut off. Then only its value shows that it is one.
        is_key = _BEFORE_A_KEY.search(before) or _QUOTE_OR_DIGIT.match(text, start)
        return names_a_secret(name) or (is_secret_name(name) and bool(is_key))
    if is_secret_option(name):
        return not _LONG_OPTION.match(text, start)
    # An indented list has its bracket on the line before.
    name_start = after.start() - len(line) + len(before)
    if not (
        names_a_secret(name) and _BEFORE_A_PAIR.search(text[max(name_start - 100, 0) : name_start])
    ):
        return False
    return not _THIRD_ITEM.match(text, _skip_quotation(text, start))


def _is_class_or_address(before: str, name: str, after: re.Match[str]) -> bool:
    """These have a colon after them too: `KeyError`, `auth.models.DoesNotExist`, `auth.py:12`."""
    last = name.rpartition(".")[2]
    if _EXCEPTION_CLASS.fullmatch(last) or before.endswith("://"):
        return True
    if _STATUS.match(after.string, after.start()) and _URL_UP_TO_A_SLASH.search(before):
        return True
    has_number = after[0] == ":" and after.string[after.end() : after.end() + 1].isdigit()
    return (last[:1].isupper() or has_number) and last != name and not is_secret_name(last)


@dataclass
class _Object:
    """The fields that stand between one pair of brackets."""

    names_a_secret: bool = False
    values: list[Label] = field(default_factory=list)


def _labels_in_objects(text: str) -> Iterator[Label]:
    """The values of objects such as `{"name": "password", "value": "…"}`, in either order."""
    unclosed, closed, position = [_Object()], [], 0
    while part := _PART_OF_AN_OBJECT.search(text, position):
        position = part.end()
        if part["open"]:
            unclosed.append(_Object())
        elif part["close"]:
            closed.append(unclosed.pop())
            unclosed = unclosed or [_Object()]
        elif part["name"]:
            name = _NAME_IN_A_FIELD.match(text, position)
            unclosed[-1].names_a_secret |= bool(name and names_a_secret(name[1] or name[2]))
        else:
            syntax = Syntax.COLLECTION if part["quote"] else Syntax.ASSIGNMENT
            unclosed[-1].values.append(Label(position, syntax))
            # The brackets in a quoted value are not the object's, unless it holds objects itself.
            end = _skip_quotation(text, position)
            if not _VALUE_FIELD.search(text, position, end):
                position = end
    for each in (*closed, *unclosed):
        if each.names_a_secret:
            yield from each.values


def _skip_quotation(text: str, start: int) -> int:
    if opening := OPENING_QUOTE.match(text, start):
        limit = min(start + _LONGEST_ITEM, len(text))
        return end_of_quotation(text, opening[1], opening.end(), limit)
    return start


def _name_length(text: str, start: int) -> int:
    characters = _NAME_CHARACTERS.match(text, start)
    return characters.end() - start if characters else 0
