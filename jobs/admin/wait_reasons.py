"""Works out what a job is waiting for. The template parts/wait_reason.html has the sentences."""

from datetime import datetime

from jobs.models import Job, Pause, TaskPause
from jobs.reports.clock import seconds_between
from jobs.reports.limits import LimitUsage
from jobs.reports.sql import fetch_all
from jobs.reports.suspension import suspended_in
from jobs.reports.workers import read_workers
from jobs.store.states import FINISHED, State
from jobs.store.turns import LANE, WAITS_FOR_TURN

_IN_RING = f"{WAITS_FOR_TURN} AND queue = %(queue)s AND priority = %(priority)s"

# The first and the last key are one lookup each, and any other key differs from one of them.
_OTHER_KEYS_WAIT = f"""
    SELECT (SELECT {LANE} FROM jobs_job WHERE {_IN_RING} ORDER BY {LANE} LIMIT 1) <> %(key)s
        OR (SELECT {LANE} FROM jobs_job WHERE {_IN_RING} ORDER BY {LANE} DESC LIMIT 1) <> %(key)s
"""


def find_wait_reason(
    job: Job, pause: TaskPause | Pause | None, usage: LimitUsage | None, now: datetime
) -> str | None:
    """A job may wait for several things. Those that no clock will end are named first."""
    if job.state in (State.RUNNING, *FINISHED):
        return None
    kind = suspended_in(job)
    if job.blocked:
        return kind or "upstream"
    if pause:
        return "task" if isinstance(pause, TaskPause) else "queue"
    if job.paused and job.state == State.WAITING:
        return "resumed"
    if usage and usage.held_until and seconds_between(job.run_at, usage.held_until) >= 0:
        return "hold"
    if job.state in (State.SCHEDULED, State.RETRYABLE) and seconds_between(now, job.run_at) > 0:
        if kind:
            return kind
        # The first claim clears the unique key, and from then on no enqueue moves the job.
        return "debounce" if job.due_by and job.unique_key else "time"
    return _reason_when_due(job, usage)


def _reason_when_due(job: Job, usage: LimitUsage | None) -> str:
    if usage and usage.is_at_max_running:
        return "running"
    if usage and usage.rate_used_until:
        return "rate"
    if not any(each.condition == "live" and each.takes(job.queue) for each in read_workers()):
        return "worker"
    if job.state == State.WAITING:
        return "turn in limit"
    key = job.fair_key or job.limit_key or ""
    ring = {"queue": job.queue, "priority": job.priority}
    [(other_keys_wait,)] = fetch_all(_OTHER_KEYS_WAIT, {"key": key, **ring})
    return "turn" if other_keys_wait else "slot"
