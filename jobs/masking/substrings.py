"""Finds known strings in a text, even where the text holds only their start or their end.

Long error messages are cut, by the queue and by libraries, so a secret may be there only in part.
"""

import re
from bisect import bisect
from collections.abc import Collection, Iterator
from functools import cached_property

Span = tuple[int, int]  # The start and the end of a slice of the text.

# A string shorter than this counts only where it stands alone, or "1" would match in any number.
_SHORTEST_INSIDE_A_WORD = 4
# A longer string counts as found where this many of its first, or last, characters appear.
_PREFIX_LENGTH = 8
# With more prefixes than this, it is quicker to walk through the text than to search for each one.
_MANY_PREFIXES = 100
# Only this much of the text is copied to look a match up, however long the text is.
_LOOKUP_LENGTH = 4096

_REST_OF_A_WORD = re.compile(r"(?<=[\w-])[\w-]+")


class SubstringFinder:
    """Finds any of a set of strings, whole or in part.

    Its cost follows the length of the text, even for thousands of similar strings. Those in
    `open_ended` are found only by their start, since their end may be no part of the secret.
    """

    def __init__(self, strings: Collection[str], open_ended: Collection[str] = ()) -> None:
        self._starts = _PrefixFinder([*strings, *open_ended])
        # The end of a string is the start of the reversed string, in the reversed text.
        self._ends = _PrefixFinder([s[::-1] for s in strings if len(s) > _PREFIX_LENGTH])

    def find(self, text: str) -> Iterator[Span]:
        """The matches, in no particular order. They may overlap."""
        yield from self._starts.find(text)
        for start, end in self._ends.find(text[::-1]):
            yield len(text) - end, len(text) - start


class _PrefixFinder:
    """Finds where one of the strings begins in a text, and how far the text goes on to match it."""

    def __init__(self, strings: Collection[str]) -> None:
        self._strings = strings
        self._prefixes = {string[:_PREFIX_LENGTH] for string in strings}
        self._prefix_lengths = set(map(len, self._prefixes))

    @cached_property
    def _sorted_strings(self) -> list[str]:
        return sorted(self._strings)

    def find(self, text: str) -> Iterator[Span]:
        go_on_from = 0
        for start, length in sorted(self._prefixes_in(text)):
            if start < go_on_from:
                continue
            end = start + length
            if length == _PREFIX_LENGTH:  # The string may be longer than its prefix.
                end = self._end_of_match(text, start)
            before, after = text[start - 1 : start], text[end : end + 1]
            stands_alone = not before.isalnum() and not after.isalnum()
            if stands_alone or length >= _SHORTEST_INSIDE_A_WORD:
                yield start, end
            # Go on near the end of this match. Trying every position inside it would take
            # quadratic time on a text that repeats itself.
            go_on_from = end - _PREFIX_LENGTH

    def _prefixes_in(self, text: str) -> Iterator[tuple[int, int]]:
        """The start and the length of each place where the text has one of the prefixes."""
        if len(self._prefixes) > _MANY_PREFIXES:
            for length in self._prefix_lengths:
                for start in range(len(text) - length + 1):
                    if text[start : start + length] in self._prefixes:
                        yield start, length
            return
        for prefix in self._prefixes:
            start = -1
            while (start := text.find(prefix, start + 1)) >= 0:
                yield start, len(prefix)

    def _end_of_match(self, text: str, start: int) -> int:
        """Where the text, read from `start`, stops agreeing with the string that fits it best.

        That string is one of the text's two neighbours in sorted order, so no others are compared.
        """
        index = bisect(self._sorted_strings, text[start : start + _LOOKUP_LENGTH])
        length, is_whole = max(
            (agreeing := _agreeing_length(string, text, start), agreeing == len(string))
            for string in self._sorted_strings[max(index - 1, 0) : index + 1]
        )
        # A partial match takes in the rest of its word. Otherwise whoever can put a text beside a
        # secret would see how much of it is right, and could guess one character after the other.
        rest = None if is_whole else _REST_OF_A_WORD.match(text, start + length)
        return rest.end() if rest else start + length


def _agreeing_length(string: str, text: str, start: int) -> int:
    """Compares ever longer pieces, and then ever shorter ones, since a secret can be long."""
    length, step = 0, _PREFIX_LENGTH
    while step and length < len(string):
        piece = string[length : length + step]
        if text.startswith(piece, start + length):
            length, step = length + len(piece), step * 2
        else:
            step = len(piece) // 2
    return length
