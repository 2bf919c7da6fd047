"""How many of each queue's jobs could start now if a slot were free.

Workers are scaled on this figure, perhaps down to none. So it also counts what a leader would first
have to make available, and it is never 0 merely because there was too much to read.

    candidates  the jobs that nothing holds back, unless their limit does
    keys        how many of those their limit keys have room for
    ticks       the jobs that schedules are due to enqueue
"""

from collections import Counter
from collections.abc import Mapping, Sequence

from jobs.reports.estimates import sample_percent
from jobs.reports.queues import QueueReport
from jobs.reports.runnable import keys
from jobs.reports.runnable.candidates import Candidates, read_candidates, sample_candidates
from jobs.reports.runnable.ticks import read_due_ticks
from jobs.reports.sql import along_indexes
from jobs.store.states import State


def count_runnable(queues: Sequence[QueueReport]) -> dict[str, int]:
    """The figure for each of these queues, and for any other in which something could start."""
    paused = {queue.name for queue in queues if queue.pause}
    with along_indexes():
        # The ticks come first, so that one whose job is enqueued meanwhile is not missed.
        ticks, has_more_ticks = read_due_ticks()
        candidates = read_candidates([queue for queue in queues if not queue.pause])
        runnable, partly_read = _count_jobs(candidates, queues, paused)
    runnable.update(ticks)
    figures = {}
    for name in sorted({*runnable, *(queue.name for queue in queues)}):
        at_least = int(name in partly_read or has_more_ticks)
        figures[name] = 0 if name in paused else max(runnable[name], at_least)
    return figures


def _count_jobs(
    candidates: Candidates, queues: Sequence[QueueReport], paused: set[str]
) -> tuple[Counter[str], set[str]]:
    """Returns each queue's count, and the queues in which there may be jobs that were not seen."""
    groups = {*candidates.ready, *candidates.overdue}
    partly_read = set(candidates.with_more_available)
    if candidates.has_more_overdue:
        states = (State.SCHEDULED, State.RETRYABLE, State.WAITING)
        partly_read |= {q.name for q in queues if any(q.counts[state] for state in states)}
    # Very many jobs often wait under a few keys. Those can be counted exactly, key by key.
    if long_queues := candidates.long_queues:
        listed, has_more_keys = keys.list_groups()
        groups |= {group for group in listed if group.queue in long_queues}
        if has_more_keys:
            partly_read |= long_queues

    runnable = Counter[str]()
    checked, shares = keys.choose(group for group in groups if group.queue not in paused)
    partly_read |= {queue for queue, share in shares.items() if share < 1}
    for group, size in keys.measure(checked, candidates).items():
        runnable[group.queue] += min(size.jobs, size.room)
        if size.may_have_more and size.jobs < size.room:
            partly_read.add(group.queue)
    if partly_read := partly_read - paused:
        for queue, estimate in _estimate(partly_read, candidates).items():
            runnable[queue] = max(runnable[queue], round(estimate))
    return runnable, partly_read


def _estimate(queues: set[str], candidates: Candidates) -> Mapping[str, float]:
    """Each sampled job counts as the fraction of its group's jobs that there is room for."""
    percent = sample_percent()
    sample = sample_candidates(queues, percent)
    checked, shares = keys.choose(sample)
    estimates = dict.fromkeys(queues, 0.0)
    for group, size in keys.measure(checked, candidates).items():
        stands_for = sample[group] * 100 / percent
        is_large = size.may_have_more or max(size.jobs, sample[group]) >= keys.FEWEST_COUNTED
        jobs = max(size.jobs, stands_for if is_large else sample[group])
        share = shares[group.queue] if group.limit_key else 1
        estimates[group.queue] += stands_for * min(size.room / jobs, 1) / share
    return estimates
