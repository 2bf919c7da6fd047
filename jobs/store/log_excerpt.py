"""The part of a log that is kept: its first lines and its last."""

from collections import deque
from collections.abc import Iterable
from itertools import islice

LINES_AT_EACH_END = 100
MAX_BYTES = 64_000
MAX_FIRST_BYTES = 30_000  # This leaves the last lines room for the longest line that there can be.


class LogExcerpt:
    """Takes any number of lines. It owns those that are kept, and the count of them all."""

    __slots__ = ("count", "first", "last", "size")

    def __init__(self, first: Iterable[bytes] = (), last: Iterable[bytes] = (), count: int = 0):
        self.first, self.last, self.count = list(first), deque(last), count
        self.size = sum(map(_size_of, [*self.first, *self.last]))

    @classmethod
    def from_columns(cls, first_lines: str, last_lines: str, line_count: int) -> "LogExcerpt":
        return cls(first_lines.encode().splitlines(), last_lines.encode().splitlines(), line_count)

    def to_columns(self) -> dict[str, object]:
        return {
            "first_lines": b"\n".join(self.first).decode(),
            "last_lines": b"\n".join(self.last).decode(),
            "line_count": self.count,
        }

    @property
    def left_out(self) -> int:
        """How many lines were between the first and the last."""
        return self.count - len(self.first) - len(self.last)

    def add(self, line: bytes) -> None:
        self.size += _size_of(line)
        if self.count == len(self.first) < LINES_AT_EACH_END and self.size <= MAX_FIRST_BYTES:
            self.first.append(line)
        else:
            self.last.append(line)
            while self.last and (len(self.last) > LINES_AT_EACH_END or self.size > MAX_BYTES):
                self.size -= _size_of(self.last.popleft())
        self.count += 1

    def extend(self, other: "LogExcerpt", start: int) -> None:
        """Add the other log's lines, but for the first `start` of them."""
        for line in other.first[start:]:
            self.add(line)
        last_begin_at = other.count - len(other.last)
        if (missing := last_begin_at - max(start, len(other.first))) > 0:
            # There is only one gap, so the lines just before it join it.
            self.size -= sum(map(_size_of, self.last))
            self.last.clear()
            self.count += missing
        for line in islice(other.last, max(start - last_begin_at, 0), None):
            self.add(line)


def _size_of(line: bytes) -> int:
    return len(line) + 1  # It is stored with a line break.
