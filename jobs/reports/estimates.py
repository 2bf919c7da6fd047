"""Counts that may be estimates, and the size of the sample that they are estimated from."""

from dataclasses import dataclass

from jobs.reports.formatting import format_number
from jobs.reports.sql import fetch_all
from jobs.store import backlog

# The leader records the backlog by the same numbers, so that the chart agrees with the table.
EXACT_UP_TO, SAMPLE_PAGES = backlog.EXACT_UP_TO, backlog.SAMPLE_PAGES

_TABLE_PAGES = "SELECT pg_relation_size('jobs_job') / current_setting('block_size')::int"


@dataclass(frozen=True)
class Count:
    """A number of jobs that knows whether it is exact. An estimate is printed with "≈"."""

    value: int = 0
    exact: bool = True

    @classmethod
    def estimate(cls, value: float) -> "Count":
        """Rounds to two significant digits, so that the estimate does not look precise."""
        return cls(int(float(f"{value:.2g}")), exact=False)

    @classmethod
    def from_sample(cls, sampled: int, percent: float, at_least: int = 0) -> "Count":
        """A sample can miss jobs, so `at_least` takes the number that is known to exist."""
        value = max(sampled * 100 / percent, at_least)
        return cls(round(value)) if percent == 100 else cls.estimate(value)

    def __add__(self, other: "Count") -> "Count":
        total = self.value + other.value
        return Count(total) if self.exact and other.exact else Count.estimate(total)

    def __bool__(self) -> bool:
        return self.value > 0

    def __str__(self) -> str:
        digits = format_number(self.value)
        return digits if self.exact else f"≈\N{NO-BREAK SPACE}{digits}"


def sample_percent(pages: int = SAMPLE_PAGES) -> float:
    """The percentage for TABLESAMPLE that reads about `pages` of the jobs table; 100 if smaller.

    Every sample is taken with REPEATABLE (0), so that estimates do not jump at each refresh.
    """
    [(table_pages,)] = fetch_all(_TABLE_PAGES)
    return 100.0 if table_pages <= pages else float(100 * pages / table_pages)
