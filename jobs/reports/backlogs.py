"""The keys that have the largest backlogs. A job's key is its fair key, or else its limit key."""

from dataclasses import dataclass
from uuid import UUID

from jobs.reports.due_jobs import IS_IN_BACKLOG
from jobs.reports.estimates import Count, sample_percent
from jobs.reports.sql import fetch_all
from jobs.store.turns import LANE

KEYS_LISTED = 25
EXACT_UP_TO = 20_000  # Jobs in the backlogs of all queues together.
SAMPLE_PAGES = 2500  # About 20 MB.
# A sample takes whole pages of the table, and a key's jobs often lie side by side. So a key counts
# only if the sample has more of its jobs than a few pages can hold.
FEWEST_SAMPLED = 100

_LARGEST = f"""
    -- A UUID has no max(), but its bytes as text have the same order.
    SELECT {LANE} <> '', count(*), sum(count(*)) OVER ()::bigint,
        max(id::text COLLATE "C") FILTER (WHERE {LANE} <> '')::uuid AS newest,
        extract(epoch FROM statement_timestamp() - min(run_at))::float8
    FROM {{jobs}} WHERE {IS_IN_BACKLOG}
    GROUP BY {LANE} ORDER BY {LANE} <> '', count(*) DESC, newest LIMIT %(listed)s + 1
"""
_SAMPLE = "jobs_job TABLESAMPLE SYSTEM (%(percent)s) REPEATABLE (0)"
# Each half has an index, which leaves out the jobs that wait for events, however many they are.
_ALL = """(
    SELECT * FROM jobs_job WHERE state = 'available'
    UNION ALL
    SELECT * FROM jobs_job
    WHERE state = 'waiting' AND NOT blocked AND finished_at IS NULL AND limit_key IS NOT NULL
) AS jobs_job"""


@dataclass(frozen=True)
class Backlog:
    """The jobs of one key that are available, or wait only for a limit."""

    job_id: UUID  # The newest of them. It stands for the key, which may be a secret.
    count: Count
    oldest_wait: float  # For an estimate, that of the oldest job in the sample.


@dataclass(frozen=True)
class Backlogs:
    """The largest backlogs, with the largest first."""

    listed: list[Backlog]
    total: Count  # Of all jobs in a backlog, whether they have a key or not.
    without_key: Count
    smallest_seen: Count | None  # If a sample was counted, it misses backlogs smaller than this.


def read_backlogs() -> Backlogs:
    percent = sample_percent(SAMPLE_PAGES)
    parameters = {"percent": percent, "listed": KEYS_LISTED}
    rows = fetch_all(_LARGEST.format(jobs=_SAMPLE), parameters)
    if percent < 100 and (rows[0][2] if rows else 0) * 100 / percent <= EXACT_UP_TO:
        rows, percent = fetch_all(_LARGEST.format(jobs=_ALL), parameters), 100
    fewest = FEWEST_SAMPLED if percent < 100 else 0
    listed = [
        Backlog(job_id, Count.from_sample(count, percent), max(wait, 0))
        for has_key, count, _total, job_id, wait in rows
        if has_key and count >= fewest
    ]
    return Backlogs(
        listed[:KEYS_LISTED],
        total=Count.from_sample(rows[0][2] if rows else 0, percent),
        without_key=Count.from_sample(sum(row[1] for row in rows if not row[0]), percent),
        smallest_seen=Count.from_sample(fewest, percent) or None,
    )
