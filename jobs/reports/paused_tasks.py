"""The paused tasks, and how many of their jobs are due."""

from collections.abc import Sequence
from dataclasses import dataclass

from jobs.models import TaskPause
from jobs.reports.estimates import EXACT_UP_TO, Count, sample_percent
from jobs.reports.queues import QueueReport
from jobs.reports.sql import fetch_all

_MARKED = """
    -- BETWEEN means "=", but leaves an order that only the index jobs_job_paused has.
    SELECT path, (
        SELECT count(*) FROM (
            SELECT FROM jobs_job WHERE paused AND state = 'waiting' AND task BETWEEN path AND path
            ORDER BY task LIMIT %(cap)s
        ) AS capped
    )
    FROM unnest(%(paths)s::text[]) AS path
"""

_MARKED_IN_SAMPLE = """
    SELECT task, count(*) FROM jobs_job TABLESAMPLE SYSTEM (%(percent)s) REPEATABLE (0)
    WHERE paused AND state = 'waiting' GROUP BY task
"""


@dataclass(frozen=True)
class PausedTask:
    """A paused task, with the jobs that could start if it were resumed."""

    pause: TaskPause
    waiting: Count


def read_paused_tasks(
    pauses: Sequence[TaskPause], queues: Sequence[QueueReport]
) -> list[PausedTask]:
    if not pauses:
        return []
    counts = _count_marked_jobs([path for pause in pauses for path in pause.paths])
    for queue in queues:
        for path, count in queue.about_to_be_paused:
            counts[path] = counts.get(path, Count()) + count
    return [
        PausedTask(pause, sum((counts[path] for path in pause.paths), Count())) for pause in pauses
    ]


def _count_marked_jobs(paths: list[str]) -> dict[str, Count]:
    rows = fetch_all(_MARKED, {"paths": paths, "cap": EXACT_UP_TO + 1})
    counts = {path: Count(count) for path, count in rows}
    if capped := [path for path, count in counts.items() if count.value > EXACT_UP_TO]:
        percent = sample_percent()
        sample = dict(fetch_all(_MARKED_IN_SAMPLE, {"percent": percent}))
        for path in capped:
            counts[path] = Count.from_sample(sample.get(path, 0), percent, at_least=EXACT_UP_TO)
    return counts
