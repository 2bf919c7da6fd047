"""What workers record about each task: how its attempts ended, and how long they waited and ran.

All workers add to the same three rows of a task: for the minute, the hour and the day. So a week's
chart reads 168 rows and its sum 7, however many workers and jobs there are.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from jobs.store.connection import BATCH, Connection
from jobs.store.histograms import add_duration, merge_sql
from jobs.store.payload import dumps

MINUTE, HOUR, DAY = 60, 3600, 86_400  # The spans of the rows, in seconds.

_SUMS = ("started", "completed", "retried", "failed", "runs", "waited", "ran", "ran_squared")
_HISTOGRAMS = ("waiting_times", "running_times")
_COLUMNS = ", ".join((*_SUMS, *_HISTOGRAMS))
_ADD_TO_OLD = ", ".join(
    [f"{name} = old.{name} + excluded.{name}" for name in _SUMS]
    + [f"{name} = {merge_sql(f'old.{name}', f'excluded.{name}')}" for name in _HISTOGRAMS]
)

ADD_TALLIES = f"""
    INSERT INTO jobs_taskcounts AS old (span, start, task, {_COLUMNS})
    SELECT span, to_timestamp(floor(date_part('epoch', statement_timestamp()) / span) * span),
        task, {_COLUMNS}
    FROM unnest(ARRAY[{MINUTE}, {HOUR}, {DAY}]) AS span, json_to_recordset(%(rows)s::json) AS new (
        task text, started bigint, completed bigint, retried bigint, failed bigint, runs bigint,
        waited float8, ran float8, ran_squared float8, waiting_times int[], running_times int[]
    )
    -- The index would refuse a longer path, and every other task's figures with it.
    WHERE octet_length(task) <= 2600
    -- Every worker writes the rows in the same order, or two of them could deadlock.
    ORDER BY task COLLATE "C", span
    ON CONFLICT (span, start, task) DO UPDATE SET {_ADD_TO_OLD}
"""

# A batch of the rows of each span that are too old for any chart. `jobs.store.metrics` sends this.
DELETE_OLD_COUNTS = f"""
    DELETE FROM jobs_taskcounts WHERE id = ANY(ARRAY(
        SELECT old.id
        FROM (VALUES ({MINUTE}, interval '2 hours'), ({HOUR}, '8 days'), ({DAY}, '8 days'))
                AS kept (seconds, period),
            LATERAL (
                SELECT id FROM jobs_taskcounts
                WHERE span = kept.seconds AND start < statement_timestamp() - kept.period
                ORDER BY start LIMIT {BATCH} FOR UPDATE SKIP LOCKED
            ) AS old
    ))
    RETURNING id
"""


@dataclass
class TaskTally:
    """What a worker has yet to add to a task's rows. `jobs.models.TaskCounts` has these columns."""

    started: int = 0
    completed: int = 0
    retried: int = 0
    failed: int = 0
    runs: int = 0
    waited: float = 0
    ran: float = 0
    ran_squared: float = 0
    waiting_times: list[int] = field(default_factory=list)
    running_times: list[int] = field(default_factory=list)

    def add_start(self, seconds_waited: float) -> None:
        self.started += 1
        self.waited += seconds_waited
        add_duration(self.waiting_times, seconds_waited)

    def add_run(self, seconds: float) -> None:
        self.runs += 1
        self.ran += seconds
        self.ran_squared += seconds * seconds
        add_duration(self.running_times, seconds)


def add_tallies(db: Connection, tallies: Mapping[str, TaskTally]) -> None:
    rows = [{"task": task, **vars(tally)} for task, tally in tallies.items()]
    db.query(ADD_TALLIES, {"rows": dumps(rows)})
