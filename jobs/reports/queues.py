"""Each queue's jobs by state, its backlog, and whether its workers are catching up.

Counting every row of a large table would take too long for a page that refreshes itself. So each
count stops at a cap, and a count that passes its cap is estimated from a sample of the table.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from jobs.models import Pause, Total
from jobs.reports.estimates import Count, sample_percent
from jobs.reports.sql import fetch_all
from jobs.reports.throughput import Throughput, read_throughput
from jobs.reports.workers import WorkerReport
from jobs.store.queues import QUEUES_WITH_AVAILABLE_JOBS
from jobs.store.states import State

EXACT_UP_TO = 10_000  # Jobs in one state of one queue.
# Completed jobs in all queues together. No index has their queue, so each costs a read of its row.
COMPLETED_EXACT_UP_TO = 5_000

CountsByQueue = dict[str, dict[str, Count]]  # By the queue's name, then by state.

# PostgreSQL would read a whole index to list its distinct values. The recursive queries below
# instead jump from each value to the next, with one look-up for each.
_AVAILABLE_JOBS = f"""
    WITH RECURSIVE {QUEUES_WITH_AVAILABLE_JOBS},
    -- The oldest job of each priority in each queue. The index is ordered by priority before time,
    -- so the oldest job of a queue is one of these. 32768 is above every possible priority.
    heads(queue, priority, run_at) AS (
        SELECT queue, 32768, NULL::timestamptz FROM queue_with_available_jobs
        UNION ALL
        SELECT previous.queue, head.priority, head.run_at FROM heads previous, LATERAL (
            SELECT priority, run_at FROM jobs_job
            WHERE state = 'available' AND queue = previous.queue AND priority < previous.priority
            ORDER BY priority DESC, run_at LIMIT 1
        ) head
    )
    -- For each queue: the seconds that its oldest job has waited, and its count up to the cap.
    SELECT queue, extract(epoch FROM statement_timestamp() - min(run_at))::float8, (
        SELECT count(*) FROM (
            SELECT FROM jobs_job WHERE state = 'available' AND queue = heads.queue
            ORDER BY priority DESC, run_at LIMIT %(cap)s
        ) capped
    )
    FROM heads GROUP BY queue
"""

# The condition of the partial index jobs_job_aside. A query must repeat it to use that index.
_IN_ASIDE_INDEX = "state IN ('scheduled', 'waiting', 'retryable', 'failed', 'cancelled')"

_OTHER_STATES = f"""
    -- The pairs of state and queue that occur in the index.
    WITH RECURSIVE pairs(state, queue) AS (
        (SELECT state, queue FROM jobs_job WHERE {_IN_ASIDE_INDEX} ORDER BY state, queue LIMIT 1)
        UNION ALL
        SELECT next_pair.* FROM pairs previous, LATERAL (
            SELECT state, queue FROM jobs_job
            WHERE {_IN_ASIDE_INDEX} AND (state, queue) > (previous.state, previous.queue)
            ORDER BY state, queue LIMIT 1
        ) next_pair
    )
    -- Count each pair up to the cap. BETWEEN means "=" here, but leaves an ORDER BY that the index
    -- is the cheapest way to satisfy, so the planner uses it whatever its statistics say.
    SELECT queue, state, (
        SELECT count(*) FROM (
            SELECT FROM jobs_job WHERE {_IN_ASIDE_INDEX} AND state = pairs.state
                AND queue BETWEEN pairs.queue AND pairs.queue
            ORDER BY queue LIMIT %(cap)s
        ) capped
    )
    FROM pairs
    UNION ALL
    -- Running jobs need no cap, since there is only one for each slot.
    SELECT queue, 'running', count(*) FROM jobs_job WHERE state = 'running' GROUP BY queue
    UNION ALL
    -- The most recently completed jobs, found through the index that the cleaner uses.
    SELECT queue, 'completed', count(*) FROM (
        SELECT queue FROM jobs_job WHERE state = 'completed' AND finished_at IS NOT NULL
        ORDER BY finished_at DESC LIMIT %(completed_cap)s
    ) newest GROUP BY queue
"""

_SAMPLED_COUNTS = """
    SELECT queue, state, count(*) FROM jobs_job TABLESAMPLE SYSTEM (%(percent)s) REPEATABLE (0)
    GROUP BY queue, state
"""

_WAITING_FOR_A_LIMIT = """
    -- For each queue: the seconds that the oldest of these jobs has waited, and their count.
    SELECT queue, extract(epoch FROM statement_timestamp() - min(run_at))::float8, count(*)
    FROM jobs_job
    -- A job that waits, but not for upstream jobs, waits for its limit.
    WHERE state = 'waiting' AND NOT blocked
        -- These follow from that, and let the planner use the index jobs_job_key_state.
        AND limit_key IS NOT NULL AND finished_at IS NULL
    GROUP BY queue
"""


@dataclass(frozen=True)
class QueueReport:
    """One queue: what it holds, who serves it, and how fast it moves."""

    name: str
    counts: dict[str, Count]  # For every state, in the order of `State`.
    waiting_for_limit: int
    oldest_wait: float  # The seconds since the backlog's oldest job became due.
    pause: Pause | None
    live_workers: int  # Those that take jobs from this queue.
    throughput: Throughput

    @property
    def backlog(self) -> Count:
        """The jobs that are due but have not started: available, or waiting only for a limit."""
        available = self.counts[State.AVAILABLE]
        total = available.value + self.waiting_for_limit
        return Count(total) if available.exact else Count.estimate(total)

    @property
    def drains_in(self) -> float | None:
        """The seconds until the backlog is gone, or None if at the present rates it never is."""
        if not self.backlog:
            return 0
        if self.pause or not self.live_workers or self.throughput.drain_rate <= 0:
            return None
        return 60 * self.backlog.value / self.throughput.drain_rate


def read_queues(workers: Sequence[WorkerReport], now: datetime) -> list[QueueReport]:
    """Every queue that has jobs, has had jobs, is paused, or is named by a live worker."""
    counts: CountsByQueue = defaultdict(dict)
    oldest_waits, waiting_for_limit = {}, {}
    for name, wait, count in fetch_all(_AVAILABLE_JOBS, {"cap": EXACT_UP_TO + 1}):
        counts[name][State.AVAILABLE] = Count(count, exact=count <= EXACT_UP_TO)
        oldest_waits[name] = max(wait or 0, 0)
    _add_other_states(counts)
    for name, wait, count in fetch_all(_WAITING_FOR_A_LIMIT):
        waiting_for_limit[name] = count
        oldest_waits[name] = max(wait, oldest_waits.get(name, 0))

    pauses = {pause.queue: pause for pause in Pause.objects.all()}
    live = [worker for worker in workers if worker.condition == "live"]
    reporting_lag = min((worker.heartbeat_age for worker in live), default=0)
    throughput = read_throughput(now, reporting_lag)

    names = {*counts, *pauses, *Total.objects.values_list("queue", flat=True)}
    names.update(name for worker in live for name in worker.row.queues)
    return [
        QueueReport(
            name,
            counts=dict.fromkeys(State.values, Count()) | counts[name],
            waiting_for_limit=waiting_for_limit.get(name, 0),
            oldest_wait=oldest_waits.get(name, 0),
            pause=pauses.get(name),
            live_workers=sum(worker.takes(name) for worker in live),
            throughput=throughput.get(name, Throughput()),
        )
        for name in sorted(names)
    ]


def _add_other_states(counts: CountsByQueue) -> None:
    """Counts every state but `available`, and then estimates any count that passed its cap."""
    caps = {"cap": EXACT_UP_TO + 1, "completed_cap": COMPLETED_EXACT_UP_TO + 1}
    rows = fetch_all(_OTHER_STATES, caps)
    for name, state, count in rows:
        counts[name][state] = Count(count, exact=count <= EXACT_UP_TO)
    completed = sum(count for _, state, count in rows if state == State.COMPLETED)
    completed_capped = completed > COMPLETED_EXACT_UP_TO
    if completed_capped or any(not c.exact for states in counts.values() for c in states.values()):
        _estimate_capped_counts(counts, completed_capped=completed_capped)


def _estimate_capped_counts(counts: CountsByQueue, *, completed_capped: bool) -> None:
    percent = sample_percent()
    rows = fetch_all(_SAMPLED_COUNTS, {"percent": percent})
    sample = {(name, state): count for name, state, count in rows}
    for name in {*counts, *(name for name, _ in sample)}:
        for state in State.values:
            counted = counts[name].get(state, Count())
            # All queues share the cap on completed jobs, so passing it leaves all of them unknown.
            if not counted.exact or (completed_capped and state == State.COMPLETED):
                # A sample can miss jobs, so the estimate never goes below what was counted.
                value = max(counted.value, sample.get((name, state), 0) * 100 / percent)
                whole_table = percent == 100
                counts[name][state] = Count(round(value)) if whole_table else Count.estimate(value)
