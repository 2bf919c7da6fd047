"""One task's throughput, failure rate and percentiles, over an hour, a day and a week."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from jobs.reports.history import first_bucket_start
from jobs.reports.sql import fetch_all
from jobs.store import histograms
from jobs.store.task_history import HOUR, MINUTE


class Period(NamedTuple):
    """A stretch of time that ends now, and the stored rows that cover it."""

    span: int  # Of those rows, in seconds.
    bar_width: timedelta
    bar_count: int

    def start(self, now: datetime) -> datetime:
        return first_bucket_start(self.bar_width, self.bar_count, now)


TASK_PERIODS = {
    "hour": Period(MINUTE, timedelta(minutes=1), 60),
    "day": Period(HOUR, timedelta(hours=1), 24),
    "week": Period(HOUR, timedelta(hours=2), 84),
}

# The index begins with the time, so naming each row's start leads past the rows of other tasks.
_ROWS = """
    SELECT date_part('epoch', start), completed, retried, failed, waiting_times, running_times
    FROM generate_series(%(first)s::timestamptz, %(now)s, %(span)s * interval '1 second') AS wanted,
        unnest(%(paths)s::text[]) AS path, LATERAL (
            SELECT * FROM jobs_taskcounts
            WHERE span = %(span)s AND start = wanted AND task = path OFFSET 0
        ) AS counts
"""


class _Row(NamedTuple):
    start: float
    completed: int
    retried: int
    failed: int
    waiting_times: list[int]
    running_times: list[int]


class Timings(NamedTuple):
    """The median and the 95th percentile in seconds, or None if nothing was timed."""

    median: float | None
    p95: float | None


@dataclass(frozen=True)
class Outcomes:
    """How some attempts ended. One that was cancelled, interrupted or put off is in no count."""

    completed: int = 0
    retried: int = 0
    failed: int = 0

    @property
    def failure_rate(self) -> float | None:
        failures = self.retried + self.failed
        return failures / (failures + self.completed) if failures or self.completed else None


@dataclass(frozen=True, kw_only=True)
class Figures(Outcomes):
    """What a task did in a period, or in one bar of it."""

    waiting: Timings
    running: Timings


@dataclass(frozen=True)
class TaskPeriod:
    """A task's figures for one of the `TASK_PERIODS`, as a whole and bar by bar."""

    name: str
    seconds: float  # The last bar is not over yet, so this is a little less than the name says.
    total: Figures
    bar_starts: list[datetime]
    bars: list[Figures]


def read_task_history(paths: Sequence[str], now: datetime) -> dict[str, TaskPeriod]:
    """`paths` has every name of one task."""
    rows_by_span = {}
    for longest in TASK_PERIODS["hour"], TASK_PERIODS["week"]:
        wanted = {"span": longest.span, "first": longest.start(now), "now": now}
        rows = fetch_all(_ROWS, {**wanted, "paths": list(paths)})
        rows_by_span[longest.span] = [_Row(*row) for row in rows]
    return {
        name: _summarise(name, period, rows_by_span[period.span], now)
        for name, period in TASK_PERIODS.items()
    }


def _summarise(name: str, period: Period, rows: list[_Row], now: datetime) -> TaskPeriod:
    start = period.start(now)
    rows = [row for row in rows if row.start >= start.timestamp()]
    bars: list[list[_Row]] = [[] for _ in range(period.bar_count)]
    for row in rows:
        bars[int((row.start - start.timestamp()) // period.bar_width.total_seconds())].append(row)
    return TaskPeriod(
        name,
        seconds=(now - start).total_seconds(),
        total=_add_up(rows),
        bar_starts=[start + number * period.bar_width for number in range(period.bar_count)],
        bars=[_add_up(bar) for bar in bars],
    )


def _add_up(rows: list[_Row]) -> Figures:
    return Figures(
        completed=sum(row.completed for row in rows),
        retried=sum(row.retried for row in rows),
        failed=sum(row.failed for row in rows),
        waiting=_timings(histograms.merge(row.waiting_times for row in rows)),
        running=_timings(histograms.merge(row.running_times for row in rows)),
    )


def _timings(histogram: list[int]) -> Timings:
    return Timings(histograms.percentile(histogram, 50), histograms.percentile(histogram, 95))
