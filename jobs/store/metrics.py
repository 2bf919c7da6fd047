"""What workers record for the admin's charts and for Prometheus."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TypedDict

from jobs.store.connection import BATCH, Connection
from jobs.store.payload import dumps
from jobs.store.rows import JobRow
from jobs.store.task_history import DELETE_OLD_COUNTS, TaskTally, add_tallies

COUNTERS = ("started", "completed", "retried", "failed", "waited")
_COLUMNS = ", ".join(COUNTERS)
_ADD_TO_OLD = ", ".join(f"{name} = old.{name} + excluded.{name}" for name in COUNTERS)
_THIS_MINUTE = "date_trunc('minute', statement_timestamp())"

ADD_COUNTS = f"""
    WITH new AS (
        SELECT * FROM json_to_recordset(%(rows)s::json) AS new (
            queue text,
            started bigint, completed bigint, retried bigint, failed bigint, waited float8
        )
    ),
    -- The counts go to each queue's totals, and to its row for the current minute.
    total AS (
        INSERT INTO jobs_total AS old (queue, {_COLUMNS}) TABLE new
        ON CONFLICT (queue) DO UPDATE SET {_ADD_TO_OLD}
    )
    INSERT INTO jobs_minute AS old (minute, queue, {_COLUMNS}) SELECT {_THIS_MINUTE}, * FROM new
    ON CONFLICT (minute, queue) DO UPDATE SET {_ADD_TO_OLD}
"""


class QueueCounts:
    """Counts of starts and outcomes, by queue and by task, kept in memory until `flush`.

    Writing them with every job would make all workers wait for the same few rows.
    """

    def __init__(self) -> None:
        self._by_queue: defaultdict[str, dict[str, float]] = defaultdict(
            lambda: dict.fromkeys(COUNTERS, 0)
        )
        self._by_task: defaultdict[str, TaskTally] = defaultdict(TaskTally)

    def count_start(self, job: JobRow) -> None:
        waited = max(0, (job.attempted_at or 0) - job.run_at)
        counts = self._by_queue[job.queue]
        counts["started"] += 1
        counts["waited"] += waited
        self._by_task[job.task].add_start(waited)

    def count_outcome(
        self, job: JobRow, ending: str | None, state: str, seconds: float | None = None
    ) -> None:
        """Count an attempt that ended in this way and left its job in this state.

        `seconds` is how long it had its slot. No one knows that if its worker has died.
        """
        tally = self._by_task[job.task]
        if seconds is not None and ending != "not_started":
            tally.add_run(seconds)
        if state == "completed":
            self._by_queue[job.queue]["completed"] += 1
            tally.completed += 1
        elif state == "failed":
            self._by_queue[job.queue]["failed"] += 1
            tally.failed += 1
        elif state != "cancelled" and ending in ("failed", "timed_out", "abandoned"):
            self._by_queue[job.queue]["retried"] += 1
            tally.retried += 1

    def flush(self, db: Connection) -> None:
        if self._by_queue:
            # Every worker writes the queues in the same order, or two of them could deadlock.
            rows = [{"queue": queue, **counts} for queue, counts in sorted(self._by_queue.items())]
            db.query(ADD_COUNTS, {"rows": dumps(rows)})
            self._by_queue.clear()
        # These go apart, so that the queues' rows, which every worker wants, are not kept locked.
        if self._by_task:
            add_tallies(db, self._by_task)
            self._by_task.clear()


def delete_old_counts(db: Connection) -> int:
    """Delete a batch of each kind of row that is too old for the charts, and return how many."""
    rows = db.query(
        f"""
        WITH of_queues AS (
            DELETE FROM jobs_minute WHERE id = ANY(ARRAY(
                SELECT id FROM jobs_minute WHERE minute < statement_timestamp() - interval '8 days'
                LIMIT {BATCH} FOR UPDATE SKIP LOCKED
            ))
            RETURNING id
        ),
        of_tasks AS ({DELETE_OLD_COUNTS})
        TABLE of_queues UNION ALL TABLE of_tasks
        """
    )
    return len(rows)


class PassReport(TypedDict):
    """The latest run of a maintenance pass. Its times are relative, since clocks differ."""

    name: str
    seconds_ago: float
    seconds_until_next: float
    handled: int
    error: str
    failures: int


def record_passes(db: Connection, worker: str, reports: Sequence[PassReport]) -> None:
    db.query(
        """
        INSERT INTO jobs_pass (name, worker, ran_at, next_at, handled, error, failures)
        SELECT
            name, %(worker)s, statement_timestamp() - seconds_ago * interval '1 second',
            statement_timestamp() + seconds_until_next * interval '1 second',
            handled, error, failures
        FROM json_to_recordset(%(reports)s::json) AS report (
            name text, seconds_ago float8, seconds_until_next float8,
            handled int, error text, failures int
        )
        ORDER BY name
        ON CONFLICT (name) DO UPDATE SET
            worker = excluded.worker, ran_at = excluded.ran_at, next_at = excluded.next_at,
            handled = excluded.handled, error = excluded.error, failures = excluded.failures
        """,
        {"worker": worker, "reports": dumps(reports)},
    )
