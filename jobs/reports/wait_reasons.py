"""Works out what a job is waiting for, and puts it into words."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from jobs.models import Dependency, Job, Pause, TaskPause
from jobs.reports.clock import seconds_between
from jobs.reports.formatting import exact_time, format_duration, format_number, format_relative_time
from jobs.reports.limits import LimitUsage
from jobs.reports.sql import fetch_all
from jobs.reports.suspension import suspended_in
from jobs.reports.workers import WorkerReport, read_workers
from jobs.reports.workflows import find_stalled_job
from jobs.store.states import FINISHED, State
from jobs.store.turns import LANE, WAITS_FOR_TURN

_IN_RING = f"{WAITS_FOR_TURN} AND queue = %(queue)s AND priority = %(priority)s"

# The first and the last key are one lookup each, and any other key differs from one of them.
_OTHER_KEYS_WAIT = f"""
    SELECT (SELECT {LANE} FROM jobs_job WHERE {_IN_RING} ORDER BY {LANE} LIMIT 1) <> %(key)s
        OR (SELECT {LANE} FROM jobs_job WHERE {_IN_RING} ORDER BY {LANE} DESC LIMIT 1) <> %(key)s
"""

# A job's page says more about the first three. A step's name may be a secret, so it is not here.
SENTENCES = {
    "sleep": gettext_lazy("This job is sleeping in a step, and wakes %(due)s."),
    "event": gettext_lazy("This job is waiting for an event."),
    "jobs": gettext_lazy("This job is waiting for other jobs in one of its steps."),
    "upstream": gettext_lazy(
        "This job's upstream jobs have finished, and it is waiting for a worker to release it."
    ),
    "task": gettext_lazy(
        "This job cannot start until its task, paused by %(who)s %(paused)s, is resumed."
    ),
    "queue": gettext_lazy(
        "This job cannot start until its queue, paused by %(who)s %(paused)s, is resumed."
    ),
    "resumed": gettext_lazy(
        "This job's task has been resumed, and the job is waiting for a worker to make it "
        "available again."
    ),
    "hold": gettext_lazy("This job is waiting for a hold on its limit key, which ends %(held)s."),
    "debounce": gettext_lazy(
        "This job is debounced: it is due %(due)s, and further enqueues can put it off until "
        "%(latest)s at the latest."
    ),
    "time": gettext_lazy("This job is waiting until it is due, %(due)s."),
    "running": gettext_lazy(
        "This job is waiting for a running job to end, because its limit allows %(most)s at once."
    ),
    "rate": gettext_lazy(
        "This job is waiting for its rate limit of %(starts)s in %(period)s, which has room again "
        "%(room)s."
    ),
    "worker": gettext_lazy(
        "This job is waiting for a worker, because no live worker takes jobs from its queue."
    ),
    "turn in limit": gettext_lazy(
        "This job is waiting for its turn among the jobs that share its limit."
    ),
    "turn": gettext_lazy(
        "This job is waiting for its turn among the other keys that have jobs in its queue."
    ),
    "slot": gettext_lazy("This job is waiting for a free slot."),
}


@dataclass(frozen=True)
class WaitReason:
    """What one job is waiting for."""

    kind: str  # A key of SENTENCES.
    text: str


def find_wait_reason(
    job: Job, pause: TaskPause | Pause | None, usage: LimitUsage | None, now: datetime
) -> WaitReason | None:
    if job.state in (State.RUNNING, *FINISHED):
        return None
    kind = find_obstacle(job, pause, usage, now, read_workers) or _turn_or_slot(job)
    return WaitReason(kind, describe_wait(kind, job, pause, usage, now))


def find_obstacle(
    job: Job,
    pause: TaskPause | Pause | None,
    usage: LimitUsage | None,
    now: datetime,
    workers: Callable[[], list[WorkerReport]],
) -> str | None:
    """The kind of thing that keeps a job from starting, other than the jobs that are ahead of it.

    A job may wait for several things. Those that no clock will end are named first.
    """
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
    if usage and usage.is_at_max_running:
        return "running"
    if usage and usage.rate_used_until:
        return "rate"
    if not any(each.condition == "live" and each.takes(job.queue) for each in workers()):
        return "worker"
    return None


def describe_wait(
    kind: str, job: Job, pause: TaskPause | Pause | None, usage: LimitUsage | None, now: datetime
) -> str:
    if kind == "upstream" and (unmet := Dependency.objects.filter(job=job, met=False).count()):
        text = ngettext(
            "This job is waiting for %(number)s upstream job.",
            "This job is waiting for %(number)s upstream jobs.",
            unmet,
        ) % {"number": format_number(unmet)}
        if find_stalled_job(job.id):
            text += " " + _("A failed job holds it up, and must be retried before it can start.")
        return text

    def when(moment: datetime | None) -> str | None:
        return f"{format_relative_time(moment, now)} ({exact_time(moment)})" if moment else None

    values = {
        "due": format_relative_time(job.run_at, now),
        "latest": job.due_by and exact_time(job.due_by),
    }
    if pause:
        values["who"] = pause.paused_by or _("application code")
        values["paused"] = format_relative_time(pause.paused_at, now)
    if usage:
        values["held"], values["room"] = when(usage.held_until), when(usage.rate_used_until)
        values["most"] = format_number(usage.max_running or 0)
        values["starts"] = format_number(usage.rate_count or 0)
        values["period"] = format_duration(usage.rate_seconds or 0, all_units=True)
    return SENTENCES[kind] % values


def _turn_or_slot(job: Job) -> str:
    if job.state == State.WAITING:
        return "turn in limit"
    key = job.fair_key or job.limit_key or ""
    ring = {"queue": job.queue, "priority": job.priority}
    [(other_keys_wait,)] = fetch_all(_OTHER_KEYS_WAIT, {"key": key, **ring})
    return "turn" if other_keys_wait else "slot"
