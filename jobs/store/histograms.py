"""Histograms of durations, from which percentiles can be read after any number have been added up.

A histogram is a list of counts, one for each bin, without the empty bins at its end. The first bin
has the durations up to 1 ms, and each further bin ends 19% later than the one before. The middle of
a bin is therefore within 10% of every duration in it. Histograms are stored, so the bins must stay
as they are.
"""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import accumulate, zip_longest

_GROWTH = 2 ** (1 / 4)
# In seconds, up to 50 days. One more bin follows these, and has all that is longer.
_BIN_ENDS = [0.001 * _GROWTH**number for number in range(129)]


def add_duration(histogram: list[int], seconds: float) -> None:
    number = bisect_left(_BIN_ENDS, seconds)
    if number >= len(histogram):
        histogram += [0] * (number + 1 - len(histogram))
    histogram[number] += 1


def merge(histograms: Iterable[Sequence[int]]) -> list[int]:
    return [sum(counts) for counts in zip_longest(*histograms, fillvalue=0)]


def merge_sql(first: str, second: str) -> str:
    """Return the SQL that does what `merge` does, for two arrays."""
    return f"""ARRAY(
        SELECT coalesce(one, 0) + coalesce(other, 0)
        FROM unnest({first}, {second}) WITH ORDINALITY AS bin (one, other, number) ORDER BY number
    )"""


def percentile(histogram: Sequence[int], percent: int) -> float | None:
    """Return the seconds that this share of the durations did not exceed, if there are any."""
    if not (total := sum(histogram)):
        return None
    number = bisect_left(list(accumulate(histogram)), total * percent / 100)
    return float(_BIN_ENDS[0] * _GROWTH ** (number - 0.5))
