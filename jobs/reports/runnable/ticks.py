"""The ticks that are due, and that will give a worker a job as soon as there is a leader."""

from collections import Counter

from jobs.definition import registry
from jobs.reports.estimates import EXACT_UP_TO
from jobs.reports.sql import fetch_all
from jobs.store.schedules import ITS_UNFINISHED_JOB
from jobs.store.task_pauses import IS_NOT_PAUSED

# These are the rules of `jobs.worker.leader.ticks`. A tick enqueues a job if its schedule has no
# unfinished one, and may otherwise end that job's wait. A job that is due already counts by itself.
_GIVES_A_JOB = f"""
    (run_requested OR paused_at IS NULL AND next_at <= statement_timestamp()) AND {IS_NOT_PAUSED}
    AND (
        job.id IS NULL
        OR (job.state = 'retryable' OR job.state = 'scheduled' AND run_requested)
            AND NOT job.is_suspended
            AND (SELECT run_at FROM jobs_job WHERE id = job_id) > statement_timestamp()
    )
"""

_RECURRING = f"""
    SELECT task, {_GIVES_A_JOB} FROM jobs_schedule {ITS_UNFINISHED_JOB}
    WHERE task = ANY(%(paths)s::text[])
"""

_STORED = f"""
    SELECT task, schedule.queue, count(*), count(*) FILTER (WHERE {_GIVES_A_JOB})
    FROM (
        SELECT task, queue, job_id, next_at, run_requested, paused_at FROM jobs_storedschedule
        WHERE check_at <= statement_timestamp() AND error IS NULL
        ORDER BY check_at LIMIT %(most)s + 1
    ) AS schedule {ITS_UNFINISHED_JOB}
    GROUP BY task, schedule.queue
"""


def read_due_ticks() -> tuple[Counter[str], bool]:
    """How many each queue has, and whether there were too many to read them all."""
    ticks = Counter(_queues_of_recurring_ticks())
    rows = fetch_all(_STORED, {"most": EXACT_UP_TO})
    for path, queue, _read, due in rows:
        # The schedule of an unknown task will be found to be broken, and gives no job.
        if due and (task := registry.find(path)):
            ticks[queue or task.queue_name] += due
    return ticks, sum(read for _, _, read, _ in rows) > EXACT_UP_TO


def _queues_of_recurring_ticks() -> list[str]:
    tasks = registry.recurring_tasks().values()
    paths = [path for task in tasks for path in registry.paths_of(task)]
    is_due = dict(fetch_all(_RECURRING, {"paths": paths})) if paths else {}
    # A task without a row is one that no leader has seen. It cannot tick until a worker starts.
    return [
        task.queue_name
        for task in tasks
        if is_due.get(registry.newest_path_among(task, is_due), True)
    ]
