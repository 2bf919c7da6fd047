"""Limit keys: their numbers, how much of those is used, and which keys have no room."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from jobs.models import Job
from jobs.reports.due_jobs import IS_IN_BACKLOG
from jobs.reports.estimates import Count, sample_percent
from jobs.reports.sql import along_indexes, fetch_all
from jobs.store.limits.holds import HELD_UNTIL
from jobs.store.limits.next_jobs import WAITS_FOR_ROOM
from jobs.store.limits.room import COUNT_RUNNING, count_starts, is_job_of_key_in, room_sql
from jobs.store.payload import dumps
from jobs.store.task_pauses import IS_NOT_PAUSED

KEYS_CHECKED = 500  # From each of the places where a key without room may be found.
KEYS_LISTED = 25  # Of those that are held, and again of those that are at their limit.
WAITING_EXACT_UP_TO = 1000  # Jobs of one key.
SAMPLE_PAGES = 1500  # About 12 MB.
LIMIT_COLUMNS = ("limit_key", "max_running", "rate_count", "rate_seconds")  # Of a job.

# The numbers in force for `key`. Until a worker has seen the key, they are those of `job`.
_NUMBERS = """LATERAL (
    SELECT max_running, rate_count, rate_seconds FROM jobs_limitkey WHERE limit_key = key.name
    UNION ALL
    SELECT job.max_running, job.rate_count, job.rate_seconds
    LIMIT 1
) AS numbers"""

# The fields of `LimitUsage`.
_USAGE = f"""
    numbers.max_running, numbers.rate_count, numbers.rate_seconds,
    {COUNT_RUNNING}, {count_starts()}, date_part('epoch', {HELD_UNTIL}),
    -- Under a rate of 10, there is room again when the tenth newest start stops counting.
    (
        SELECT date_part('epoch', expires_at) FROM jobs_start
        WHERE limit_key = key.name AND expires_at > statement_timestamp() AND numbers.rate_count > 0
        ORDER BY expires_at DESC OFFSET greatest(numbers.rate_count - 1, 0) LIMIT 1
    )
"""

_USAGE_OF_JOBS = f"""
    SELECT key.name, {_USAGE}
    FROM json_to_recordset(%(jobs)s::json)
            AS job (limit_key text, max_running int, rate_count int, rate_seconds int),
        LATERAL (SELECT job.limit_key AS name) AS key, {_NUMBERS}
"""

# Only a job knows its key's name. Those that will stay longest are tried first.
_A_JOB_OF_THE_KEY = " UNION ALL ".join(
    f"(SELECT * FROM jobs_job WHERE {is_job_of_key_in(state)} LIMIT 1)"
    for state in ("waiting", "available", "scheduled", "retryable", "running")
)

_FULL_KEYS = f"""
    -- The keys that have waiting jobs, found by hopping from each to the next.
    WITH RECURSIVE hop (name) AS (
        SELECT ''
        UNION ALL
        SELECT (
            SELECT limit_key FROM jobs_job
            WHERE state = (SELECT 'waiting') AND NOT blocked AND finished_at IS NULL
                AND limit_key > hop.name
            ORDER BY limit_key LIMIT 1
        )
        FROM hop WHERE name IS NOT NULL
    ),
    -- There may be too many keys to check. A sample finds those that hold up the most jobs.
    found (source, name, sampled) AS MATERIALIZED (
        (SELECT 'waiting', name, 0 FROM hop WHERE name > '' LIMIT %(checked)s)
        UNION ALL (
            SELECT 'sample', limit_key, count(*)
            FROM jobs_job TABLESAMPLE SYSTEM (%(percent)s) REPEATABLE (0)
            WHERE limit_key IS NOT NULL AND {IS_IN_BACKLOG}
            GROUP BY limit_key ORDER BY count(*) DESC LIMIT %(checked)s
        )
        UNION ALL (
            SELECT 'hold', limit_key, 0 FROM jobs_hold WHERE expires_at > statement_timestamp()
            ORDER BY expires_at DESC LIMIT %(checked)s
        )
        UNION ALL (
            SELECT 'running', limit_key, 0 FROM jobs_job
            WHERE state = 'running' AND limit_key IS NOT NULL LIMIT %(checked)s
        )
    ),
    -- Those of them that have no room. Held keys are ranked apart, so that others cannot hide them.
    ranked AS MATERIALIZED (
        SELECT key.*, job.id, numbers.*, count(*) OVER () AS total, row_number() OVER (
            PARTITION BY {HELD_UNTIL} IS NULL ORDER BY sampled DESC, job.id
        ) AS rank
        FROM (SELECT name, max(sampled) AS sampled FROM found GROUP BY name) AS key,
            LATERAL ({_A_JOB_OF_THE_KEY} LIMIT 1) AS job, {_NUMBERS}
        WHERE {room_sql()} <= 0
    )
    -- The outer join leaves one row for the summary even if no key is listed.
    SELECT coalesce(total, 0), is_partial, id, sampled, counted.*, {_USAGE}
    FROM (
        SELECT EXISTS (SELECT FROM found GROUP BY source HAVING count(*) = %(checked)s)
    ) AS summary (is_partial)
    LEFT JOIN ranked AS key ON rank <= %(listed)s,
        LATERAL (SELECT key.max_running, rate_count, rate_seconds) AS numbers,
        -- How many of the key's jobs were read, and how many of those wait for the limit.
        LATERAL (
            SELECT count(*), count(*) FILTER (WHERE {IS_NOT_PAUSED}) FROM (
                SELECT task FROM jobs_job WHERE limit_key = key.name AND {WAITS_FOR_ROOM}
                ORDER BY queue, priority DESC LIMIT %(cap)s
            ) AS capped
        ) AS counted
    ORDER BY rank
"""


@dataclass(frozen=True)
class LimitUsage:
    """The numbers that are in force for one limit key, and how much of them is used."""

    max_running: int | None
    rate_count: int | None
    rate_seconds: int | None
    running: int
    starts: int  # Those that still count toward the rate.
    held_until: datetime | None
    rate_used_until: datetime | None  # None while the rate has room.

    @classmethod
    def from_row(cls, row: list[Any]) -> "LimitUsage":
        times = (seconds and datetime.fromtimestamp(seconds, UTC) for seconds in row[-2:])
        return cls(*row[:-2], *times)

    @property
    def is_at_max_running(self) -> bool:
        return bool(self.max_running and self.running >= self.max_running)


@dataclass(frozen=True)
class FullKey:
    """A limit key that is held or at its limit."""

    job_id: UUID  # One of its jobs. It stands for the key, whose hash could confirm a secret.
    waiting: Count
    usage: LimitUsage


@dataclass(frozen=True)
class FullKeys:
    """The keys without room that hold up the most jobs, with the held ones first."""

    listed: list[FullKey]
    total: int  # With those that are not listed.
    total_is_partial: bool  # There were too many keys to check them all.


def read_usage(job: Job) -> LimitUsage | None:
    """Returns None if the job has no limit."""
    return read_usages([job]).get(job.limit_key or "")


def read_usages(jobs: Iterable[Job]) -> dict[str, LimitUsage]:
    """By limit key. The jobs need not have been saved."""
    if not (by_key := {job.limit_key: job for job in jobs if job.limit_key}):
        return {}
    given = [{name: getattr(job, name) for name in LIMIT_COLUMNS} for job in by_key.values()]
    with along_indexes():
        rows = fetch_all(_USAGE_OF_JOBS, {"jobs": dumps(given)})
    return {key: LimitUsage.from_row(usage) for key, *usage in rows}


def read_full_keys() -> FullKeys:
    """A key without unfinished jobs is left out, since it holds nothing up."""
    percent = sample_percent(SAMPLE_PAGES)
    bounds = {"checked": KEYS_CHECKED, "listed": KEYS_LISTED, "cap": WAITING_EXACT_UP_TO + 1}
    with along_indexes():
        rows = fetch_all(_FULL_KEYS, {"percent": percent, **bounds})
    keys = []
    for _total, _is_partial, job_id, sampled, read, counted, *usage in rows:
        waiting = Count(counted)
        if read > WAITING_EXACT_UP_TO:
            waiting = Count.from_sample(sampled, percent, at_least=counted)
        if job_id:
            keys.append(FullKey(job_id, waiting, LimitUsage.from_row(usage)))
    keys.sort(key=lambda key: (not key.usage.held_until, -key.waiting.value))
    return FullKeys(keys, *rows[0][:2])
