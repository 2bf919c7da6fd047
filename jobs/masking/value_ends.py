"""Where a secret's value ends in a text.

A value in quotes or brackets ends where they close. Any other may hold spaces and punctuation, so
it goes on to the next name, to the end of its line, or to the quote or bracket that closes around
it. Where the text leaves doubt, the value goes on.
"""

import re
from enum import Enum
from functools import cache

# Each level of JSON inside a string doubles the backslashes before a quote, and adds one.
QUOTE = r"""\\{0,15}+["']"""
OPENING_QUOTE = re.compile(rf"[bru]?({QUOTE})")

_LOOK_BACK = 300  # Only so much of a line is read backwards, so long lines cost no more.
_OPENERS = {")": "(", "]": "[", "}": "{"}
_BEFORE_A_QUOTE = re.compile(r"(?<![^\s=:,(\[{])|(?<=[\s=:,(\[{][bru])")
_AFTER_A_CLOSER = re.compile(rf"[.:;]?(?:\s|$)|[,)\]}}>]|{QUOTE}(?!\w)")
_CALL = re.compile(r"[\w.]{0,100}+[(\[{]")
_MORE_ITEMS = re.compile(r"(?<=[,(\[{])\n|\n[ \t)\]}]")
_CONTINUED_STRING = re.compile(rf"\n[ ]++b?({QUOTE})")  # This is how pprint wraps a long string.
_WORD_AND_NAME = re.compile(r"[ ]?[:=][\w.-]++(?:[ ][^\W\d]|/)")  # It reads backwards.
_INDENT = re.compile(r"[ \t]*")


def _marks(next_name: str) -> re.Pattern[str]:
    return re.compile(
        rf"(?P<line>\n)|(?P<next>{next_name})|(?P<quote>(?<!\\){QUOTE})"
        r"|(?P<open>[(\[{])|(?P<close>[)\]}])"
    )


class Syntax(Enum):
    """What a value stands in, which decides what the next name looks like."""

    HEADER = _marks(r"[ \t][\w.-]++:[ ]")  # Its value may hold `a=1; b=2`.
    ASSIGNMENT = _marks(r"[ \t][\w.-]++:[ ]|[ \t;&][\w.-]++=(?![=\s]|$)|[ \t]--?[a-zA-Z]")
    QUERY = _marks(r"[ \t]|&[\w.%;\[\]-]++=|%26[\w.-]++%3[dD]")
    COLLECTION = _marks(rf",\s?[bru]?{QUOTE}")
    ELEMENT = _marks("</")
    WORD = _marks(r"[ \t,;&]")


def line_before(text: str, position: int) -> str:
    return text[max(position - _LOOK_BACK, 0) : position].rpartition("\n")[2]


def is_in_a_sentence(before: str) -> bool:
    """Whether the name before a value follows another word, as in "Invalid token: …"."""
    return bool(_WORD_AND_NAME.match(before[::-1]))


def end_of_value(text: str, start: int, limit: int, syntax: Syntax) -> int:
    """The end of the value that begins at `start`. Nothing is read from `limit` on."""
    if opening := OPENING_QUOTE.match(text, start, limit):
        while opening:
            start = end_of_quotation(text, opening[1], opening.end(), limit)
            opening = _CONTINUED_STRING.match(text, start, limit)
        return start
    before, call = line_before(text, start), _CALL.match(text, start, limit)
    may_go_on_below = text.startswith(("\r", "\n"), start) or not is_in_a_sentence(before)
    depth, position = 0, start
    while mark := syntax.value.search(text, position, limit):
        kind, at, position = mark.lastgroup, mark.start(), mark.end()
        if kind == "line":
            has_more_items = depth and _MORE_ITEMS.match(text, at)
            goes_on_below = may_go_on_below and _indent(text, position) > _indent(before, 0)
            if not (has_more_items or goes_on_below):
                return at
        elif kind == "next":
            if not depth and at > start:
                return at
            position = at + 1
        elif kind == "open":
            depth += 1
        elif kind == "quote" and _BEFORE_A_QUOTE.match(text, at) and not _ends_item(text, position):
            position = end_of_quotation(text, mark[0], position, limit)
        elif kind == "close" and depth:
            depth -= 1
            if call and not depth and _AFTER_A_CLOSER.match(text, position):
                return position
        elif not depth and _closes_around(mark, before):
            return at
    return limit


def end_of_quotation(text: str, quote: str, start: int, limit: int) -> int:
    """It passes its line only if the next quote closes it. A lone quote must not hide a log."""
    if not (closing := _closing(quote).search(text, start, limit)):
        return limit
    if closing[0] != "\n":
        return closing.end()
    following = _next_quote(quote).search(text, closing.end(), limit)
    closes = following and _AFTER_A_CLOSER.match(text, following.end())
    return following.end() if following and closes else closing.start()


@cache
def _closing(quote: str) -> re.Pattern[str]:
    """A quote does not close if it is escaped further, is doubled, or stands inside a word."""
    return re.compile(rf"(?<!\\){re.escape(quote)}(?!\w|{quote[-1]})|\n")


@cache
def _next_quote(quote: str) -> re.Pattern[str]:
    """Any that is not escaped further, and is not an apostrophe."""
    return re.compile(rf"(?<!\\){re.escape(quote)}(?!{quote[-1]}|(?<=\w\w')\w)")


def _closes_around(mark: re.Match[str], before: str) -> bool:
    """Whether this quote or bracket was opened before the value, and so is no part of it."""
    was_opened = _OPENERS.get(mark[0], mark[0]) in before
    return was_opened and bool(_AFTER_A_CLOSER.match(mark.string, mark.end()))


def _ends_item(text: str, position: int) -> bool:
    """After "=", as at the end of base64, a quote may close a string as well as open one."""
    return text[position - 2 : position - 1] == "=" and bool(_AFTER_A_CLOSER.match(text, position))


def _indent(text: str, position: int) -> int:
    indent = _INDENT.match(text, position)
    return indent.end() - position if indent else 0
