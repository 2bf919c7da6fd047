"""The counts that workers record each minute, added up into the bars of the overview's charts."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from jobs.reports.sql import fetch_all

# For each period that a chart can cover: the time that one bar stands for, and the number of bars.
PERIODS = {
    "hour": (timedelta(minutes=1), 60),
    "day": (timedelta(minutes=20), 72),
    "week": (timedelta(hours=2), 84),
}

_BUCKETS = """
    -- Add up the minutes of each bucket. The backlog is a level, so take its highest instead.
    SELECT floor(date_part('epoch', minute - %(start)s) / %(bucket_seconds)s)::int AS bucket,
        sum(completed), sum(failed), sum(retried), sum(started), sum(waited),
        coalesce(max(backlog), 0)
    FROM (
        -- A minute has a row for each queue, so first add up the queues.
        SELECT minute, sum(completed::float8) AS completed, sum(failed::float8) AS failed,
            sum(retried::float8) AS retried, sum(started::float8) AS started,
            sum(waited) AS waited, sum(backlog::float8) AS backlog
        FROM jobs_minute WHERE minute >= %(start)s GROUP BY minute
    ) minutes
    GROUP BY bucket
"""


@dataclass(frozen=True)
class Bucket:
    """What happened in all queues together during the time that one bar stands for."""

    start: datetime
    completed: float = 0
    failed: float = 0
    retried: float = 0
    started: float = 0
    seconds_waited: float = 0  # From due to started, summed over the attempts that started.
    highest_backlog: float = 0

    @property
    def average_wait(self) -> float:
        return self.seconds_waited / self.started if self.started else 0


def first_bucket_start(width: timedelta, count: int, now: datetime) -> datetime:
    """When the first of `count` buckets begins, if the last is the one that holds `now`.

    Buckets begin at whole multiples of their width, so a bar keeps its minutes from one refresh to
    the next.
    """
    seconds = width.total_seconds()
    return datetime.fromtimestamp((now.timestamp() // seconds - count + 1) * seconds, UTC)


def read_history(period: str, now: datetime) -> list[Bucket]:
    """Every bucket of the period, oldest first, including those in which nothing was recorded."""
    width, count = PERIODS[period]
    start = first_bucket_start(width, count, now)
    rows = fetch_all(_BUCKETS, {"start": start, "bucket_seconds": width.total_seconds()})
    recorded = {index: counts for index, *counts in rows}
    return [Bucket(start + index * width, *recorded.get(index, ())) for index in range(count)]
