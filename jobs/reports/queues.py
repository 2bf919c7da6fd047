"""Each queue's jobs by state, its backlog, and whether its workers are catching up.

Counting every row of a large table would take too long for a page that refreshes itself. So each
count stops at a cap, and a count that passes its cap is estimated from a sample of the table.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from jobs.models import Pause, Total
from jobs.reports.due_jobs import DueJobs, read_available_jobs, read_waiting_jobs
from jobs.reports.estimates import EXACT_UP_TO, Count, sample_percent
from jobs.reports.sql import fetch_all
from jobs.reports.throughput import Throughput, read_throughput
from jobs.reports.workers import WorkerReport
from jobs.store.queues import QUEUES_WITH_AVAILABLE_JOBS
from jobs.store.states import State

# Completed jobs in all queues together. No index has their queue, so each costs a read of its row.
COMPLETED_EXACT_UP_TO = 5_000

CountsByQueue = dict[str, dict[str, Count]]  # By the queue's name, then by state.
_NO_JOBS = DueJobs("", None, Count(), 0)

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


@dataclass(frozen=True)
class QueueReport:
    """One queue: what it holds, who serves it, and how fast it moves."""

    name: str
    counts: dict[str, Count]  # For every state, in the order of `State`.
    could_start: Count  # The available jobs, without those of paused tasks.
    waiting_for_limit: Count
    # By their task's path, the due jobs of paused tasks that the leader has not marked yet.
    about_to_be_paused: list[tuple[str, Count]]
    oldest_wait: float  # The seconds since the backlog's oldest job became due.
    pause: Pause | None
    live_workers: int  # Those that take jobs from this queue.
    throughput: Throughput

    @property
    def backlog(self) -> Count:
        """The jobs that are due but have not started: available, or waiting only for a limit."""
        return self.could_start + self.waiting_for_limit

    @property
    def drains_in(self) -> float | None:
        """The seconds until the backlog is gone, or None if at the present rates it never is."""
        if not self.backlog:
            return 0
        if self.pause or not self.live_workers or self.throughput.drain_rate <= 0:
            return None
        return 60 * self.backlog.value / self.throughput.drain_rate


def read_queues(
    workers: Sequence[WorkerReport], now: datetime, *, has_paused_tasks: bool
) -> list[QueueReport]:
    """Every queue that has jobs, has had jobs, is paused, or is named by a live worker."""
    counts: CountsByQueue = defaultdict(dict)
    oldest_waits = {}
    for name, wait, count in fetch_all(_AVAILABLE_JOBS, {"cap": EXACT_UP_TO + 1}):
        counts[name][State.AVAILABLE] = Count(count, exact=count <= EXACT_UP_TO)
        oldest_waits[name] = max(wait or 0, 0)
    _add_other_states(counts)
    waiting = read_waiting_jobs(_in_state(counts, State.WAITING))
    available = read_available_jobs(_in_state(counts, State.AVAILABLE)) if has_paused_tasks else []
    paused = [group for group in (*available, *waiting) if group.paused_task]
    for_limit = _not_paused(waiting)
    could_start = {
        name: DueJobs(name, None, counts[name][State.AVAILABLE], wait)
        for name, wait in oldest_waits.items()
    }
    # The figures from the index are the better ones, unless they include jobs of a paused task.
    for name in {group.queue for group in available if group.paused_task}:
        could_start[name] = _not_paused(available).get(name, _NO_JOBS)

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
            could_start=could_start.get(name, _NO_JOBS).count,
            waiting_for_limit=for_limit.get(name, _NO_JOBS).count,
            about_to_be_paused=[(g.paused_task or "", g.count) for g in paused if g.queue == name],
            oldest_wait=max(by.get(name, _NO_JOBS).oldest_wait for by in (could_start, for_limit)),
            pause=pauses.get(name),
            live_workers=sum(worker.takes(name) for worker in live),
            throughput=throughput.get(name, Throughput()),
        )
        for name in sorted(names)
    ]


def _in_state(counts: CountsByQueue, state: str) -> dict[str, Count]:
    return {name: states[state] for name, states in counts.items() if states.get(state)}


def _not_paused(groups: list[DueJobs]) -> dict[str, DueJobs]:
    return {group.queue: group for group in groups if not group.paused_task}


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
                sampled = sample.get((name, state), 0)
                counts[name][state] = Count.from_sample(sampled, percent, at_least=counted.value)
