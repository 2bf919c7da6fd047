"""The tasks, errors and queues that the list's menus offer.

SELECT DISTINCT would read the whole table for each menu. These queries read only indexes, a sample
and the newest jobs, so on a large table a menu can miss a rare value.
"""

from jobs.reports.estimates import sample_percent
from jobs.reports.sql import fetch_all
from jobs.store.queues import QUEUES_WITH_AVAILABLE_JOBS

NEWEST_JOBS_READ = 2000
SAMPLE_PAGES = 250  # About 2 MB.
MAX_ERRORS = 500

_TASKS = """
    -- The tasks in a sample of the table.
    SELECT task FROM jobs_job TABLESAMPLE SYSTEM (%(percent)s) REPEATABLE (0) GROUP BY task
    -- The tasks of the newest jobs.
    UNION SELECT task FROM (SELECT task FROM jobs_job ORDER BY id DESC LIMIT %(newest)s) newest
"""

_ERRORS = """
    -- Jump from each distinct entry of the index jobs_job_failing to the next. The first row is a
    -- starting point that sorts before them all.
    WITH RECURSIVE kinds(state, task, error_type) AS (
        SELECT '', '', ''
        UNION ALL
        SELECT next_kind.* FROM kinds previous, LATERAL (
            SELECT state, task, error_type FROM jobs_job
            WHERE state IN ('retryable', 'failed')
                AND (state, task, error_type) > (previous.state, previous.task, previous.error_type)
            ORDER BY state, task, error_type LIMIT 1
        ) next_kind
    )
    -- Drop the starting point.
    SELECT task, error_type FROM kinds WHERE state <> '' LIMIT %(limit)s
"""

_QUEUES = f"""
    WITH RECURSIVE {QUEUES_WITH_AVAILABLE_JOBS}
    SELECT queue FROM queue_with_available_jobs
    -- The queues from which a worker has ever run a job.
    UNION SELECT queue FROM jobs_total
    -- The queues of the newest jobs.
    UNION SELECT queue FROM (SELECT queue FROM jobs_job ORDER BY id DESC LIMIT %(newest)s) newest
"""


def known_tasks() -> list[str]:
    parameters = {"percent": sample_percent(pages=SAMPLE_PAGES), "newest": NEWEST_JOBS_READ}
    return [task for (task,) in fetch_all(_TASKS, parameters)]


def known_errors() -> list[tuple[str, str | None]]:
    """The pairs of task and exception class among the retryable and failed jobs."""
    return fetch_all(_ERRORS, {"limit": MAX_ERRORS})


def known_queues() -> list[str]:
    return [queue for (queue,) in fetch_all(_QUEUES, {"newest": NEWEST_JOBS_READ})]
