"""Finds known strings in a text, even where the text holds only their start or their end.

Long error messages are cut, by the queue and by libraries, so a secret may be there only in part.
"""

from bisect import bisect
from collections.abc import Collection, Iterator

Span = tuple[int, int]  # The start and the end of a slice of the text.

# A string shorter than this counts only where it stands alone, or "1" would match in any number.
_SHORTEST_INSIDE_A_WORD = 4
# A longer string counts as found where this many of its first, or last, characters appear.
_PREFIX_LENGTH = 8
# With more prefixes than this, it is quicker to index the text than to search it for each one.
_MANY_PREFIXES = 100
# Only this much of the text is copied to look a match up, however long the text is.
_LOOKUP_LENGTH = 4096


class SubstringFinder:
    """Finds any of a set of strings, whole or in part.

    Its cost follows the length of the text, even for thousands of similar strings.
    """

    def __init__(self, strings: Collection[str]) -> None:
        self._starts = _PrefixFinder(strings)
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
        self._sorted_strings = sorted(strings)
        self._prefixes = {string[:_PREFIX_LENGTH] for string in strings}
        self._prefix_lengths = {len(prefix) for prefix in self._prefixes}

    def find(self, text: str) -> Iterator[Span]:
        for prefix in self._prefixes_to_try(text):
            start = text.find(prefix)
            while start >= 0:
                end = start + len(prefix)
                if len(prefix) == _PREFIX_LENGTH:  # The string may be longer than its prefix.
                    end = self._end_of_match(text, start)
                before, after = text[start - 1 : start], text[end : end + 1]
                stands_alone = not before.isalnum() and not after.isalnum()
                if stands_alone or len(prefix) >= _SHORTEST_INSIDE_A_WORD:
                    yield start, end
                # Go on near the end of this match. Trying every position inside it would take
                # quadratic time on a text that repeats itself.
                start = text.find(prefix, max(start + 1, end - _PREFIX_LENGTH))

    def _prefixes_to_try(self, text: str) -> set[str]:
        if len(self._prefixes) <= _MANY_PREFIXES:
            return self._prefixes
        slices = {text[i : i + n] for n in self._prefix_lengths for i in range(len(text))}
        return self._prefixes & slices

    def _end_of_match(self, text: str, start: int) -> int:
        """Where the text, read from `start`, stops agreeing with the string that fits it best.

        That string is one of the text's two neighbours in sorted order, so no others are compared.
        """
        index = bisect(self._sorted_strings, text[start : start + _LOOKUP_LENGTH])
        end = start
        for string in self._sorted_strings[max(index - 1, 0) : index + 1]:
            limit = min(len(string), len(text) - start)
            agreeing = next((n for n in range(limit) if string[n] != text[start + n]), limit)
            end = max(end, start + agreeing)
        return end
