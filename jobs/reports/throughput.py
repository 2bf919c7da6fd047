"""How fast jobs arrive in each queue, and how fast they finish."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta

from jobs.reports.sql import fetch_all
from jobs.store import backlog

# Rates are measured over two windows, each from a whole minute until now. The short one forgets a
# burst quickly. The long one is for quiet queues, where the short one would hold too few jobs.
SHORT_WINDOW, LONG_WINDOW = timedelta(minutes=1), timedelta(minutes=15)
BUSY_RATE = 5  # From this many jobs a minute, in or out, a queue is measured by the short window.

# Nothing records arrivals and no index holds `created_at`, so only the newest jobs are counted.
NEWEST_JOBS_READ = 5_000
# No more than this many seconds are taken off a window for late heartbeats: half the short window.
MAX_REPORTING_LAG = 30

_ARRIVAL_RATES = """
    -- An id begins with the time at which it was made, so the primary key leads to the newest jobs.
    WITH newest AS (
        SELECT queue, created_at FROM jobs_job ORDER BY id DESC LIMIT %(newest)s
    ),
    -- If the limit cut those short, they tell nothing about the time before the oldest of them.
    cutoff AS (
        SELECT min(created_at) AS at FROM newest HAVING count(*) = %(newest)s
    )
    -- Jobs a minute, since the start of the window or the cutoff, whichever is later.
    SELECT windows.number, queue, count(*) * 60 / greatest(1, extract(
        epoch FROM statement_timestamp() - greatest(windows.start, (SELECT at FROM cutoff))
    ))::float8
    FROM unnest(%(starts)s::timestamptz[]) WITH ORDINALITY windows(start, number)
    JOIN newest ON created_at >= windows.start
    GROUP BY windows.number, windows.start, queue
"""

_FINISHED_COUNTS = """
    -- Add up what the workers recorded in each window.
    SELECT windows.number, queue, sum(completed + failed)::float8,
        -- If more jobs started than ended, also how fast the recorded backlog fell.
        CASE WHEN sum(started) > sum(completed + failed + retried)
            THEN -regr_slope(backlog, date_part('epoch', minute) / 60) FILTER (WHERE backlog > 0)
        END,
        -- The starts that no retry has undone, and the backlog at its highest.
        sum(started - retried)::float8, max(backlog)
    FROM unnest(%(starts)s::timestamptz[]) WITH ORDINALITY windows(start, number)
    -- The second condition follows from the first. It shows the planner how few rows are wanted.
    JOIN jobs_minute ON minute >= windows.start AND minute >= %(earliest_start)s
    GROUP BY windows.number, queue
"""


@dataclass
class Throughput:
    """The rates of one queue, in jobs a minute."""

    arriving: float = 0
    finishing: float = 0
    # A job that goes to sleep or begins to wait leaves the backlog without finishing, and comes
    # back without arriving. Neither is counted, so only the backlog's own fall shows the balance.
    backlog_fall: float = 0

    @property
    def drain_rate(self) -> float:
        """How fast the backlog shrinks. It is negative while the backlog grows."""
        balance = self.finishing - self.arriving
        return self.backlog_fall if balance <= 0 < self.backlog_fall else balance

    @property
    def is_busy(self) -> bool:
        return max(self.arriving, self.finishing, self.backlog_fall) >= BUSY_RATE


def read_throughput(now: datetime, reporting_lag: float) -> dict[str, Throughput]:
    """The rates of each queue in which a job has lately arrived or finished.

    Workers write their counts with each heartbeat, so the jobs that finished in the last
    `reporting_lag` seconds are not recorded yet. Those seconds are left out of the rate.
    """
    this_minute = now.replace(second=0, microsecond=0)
    starts = [this_minute - SHORT_WINDOW, this_minute - LONG_WINDOW]
    parameters = {"starts": starts, "earliest_start": min(starts), "newest": NEWEST_JOBS_READ}

    # The queries number the windows from 1.
    rates: dict[str, tuple[Throughput, Throughput]]
    rates = defaultdict(lambda: (Throughput(), Throughput()))
    for window, queue, rate in fetch_all(_ARRIVAL_RATES, parameters):
        rates[queue][window - 1].arriving = rate
    for window, queue, count, fall, started, highest in fetch_all(_FINISHED_COUNTS, parameters):
        seconds = (now - starts[window - 1]).total_seconds() - min(reporting_lag, MAX_REPORTING_LAG)
        throughput = rates[queue][window - 1]
        throughput.finishing = 60 * count / seconds
        if fall and highest > backlog.EXACT_UP_TO:
            # So large a backlog may be an estimate, which can fall by chance. A true fall is never
            # more than the jobs that started, less those that arrived.
            fall = min(fall, 60 * started / seconds - throughput.arriving)
        throughput.backlog_fall = fall or 0
    return {queue: short if short.is_busy else long for queue, (short, long) in rates.items()}
