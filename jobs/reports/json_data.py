"""The status as `manage.py jobs status --json` prints it. Scripts rely on these keys."""

from datetime import datetime
from typing import Any

from jobs.masking import Mask
from jobs.models import Pass
from jobs.reports.clock import as_aware
from jobs.reports.failures import FailureGroup, read_sample_message
from jobs.reports.paused_tasks import PausedTask
from jobs.reports.queues import QueueReport
from jobs.reports.schedules import ScheduleReport
from jobs.reports.status import Status
from jobs.reports.workers import WorkerReport


def status_as_data(status: Status) -> dict[str, Any]:
    """Data that `DjangoJSONEncoder` can write."""
    return {
        "healthy": status.healthy,
        "problems": [problem.text for problem in status.problems],
        "queues": [_queue(queue) for queue in status.queues],
        "failures": [_failure_group(group) for group in status.failures],
        "workers": [_worker(worker) for worker in status.workers],
        "passes": [_maintenance_pass(row) for row in status.passes],
        "schedules": [_schedule(schedule) for schedule in status.schedules],
        "paused_tasks": [_paused_task(task) for task in status.paused_tasks],
        "broken_stored_schedules": status.broken_schedules.count,
    }


def _queue(queue: QueueReport) -> dict[str, Any]:
    return {
        "name": queue.name,
        "counts": {state: count.value for state, count in queue.counts.items()},
        "estimated": [state for state, count in queue.counts.items() if not count.exact],
        "oldest_wait_seconds": round(queue.oldest_wait, 3),
        "arriving_per_minute": round(queue.throughput.arriving, 1),
        "finishing_per_minute": round(queue.throughput.finishing, 1),
        "drains_in_seconds": queue.drains_in and round(queue.drains_in),
        "paused": bool(queue.pause),
        "workers": queue.live_workers,
    }


def _paused_task(task: PausedTask) -> dict[str, Any]:
    return {
        "task": task.pause.task,
        "paused_by": task.pause.paused_by or None,
        "paused_at": _with_zone(task.pause.paused_at),
        "waiting": task.waiting.value,
        "estimated": not task.waiting.exact,
    }


def _failure_group(group: FailureGroup) -> dict[str, Any]:
    return {
        "state": group.state,
        "task": group.task,
        "error": group.error_type,
        "place": group.error_place,
        "message": read_sample_message(group),
        "count": group.count,
        "first_seen": _with_zone(group.first_seen),
        "last_seen": _with_zone(group.last_seen),
    }


def _worker(worker: WorkerReport) -> dict[str, Any]:
    return {
        "id": worker.row.id,
        "host": worker.row.host,
        "pid": worker.row.pid,
        "queues": worker.row.queues,
        "condition": worker.condition,
        "leader": worker.is_leader,
        "slots": worker.row.concurrency,
        "running": worker.running_jobs,
        "heartbeat_at": _with_zone(worker.row.heartbeat_at),
    }


def _maintenance_pass(row: Pass) -> dict[str, Any]:
    return {
        "name": row.name,
        "ran_at": _with_zone(row.ran_at),
        "next_at": _with_zone(row.next_at),
        "handled": row.handled,
        "error": Mask().text(row.error) or None,
        "failures": row.failures,
    }


def _schedule(schedule: ScheduleReport) -> dict[str, Any]:
    row = schedule.row
    return {
        "task": schedule.task,
        "recurrence": schedule.recurrence,
        "paused": bool(row and row.paused_at),
        "last_at": row and _with_zone(row.last_at),
        "last_state": schedule.latest_job and schedule.latest_job.state,
        "next_at": row and _with_zone(row.next_at),
    }


def _with_zone(moment: datetime | None) -> datetime | None:
    return moment and as_aware(moment)
