"""The status as `manage.py jobs status` prints it: the problems, and then a table for each part."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from django.utils.text import Truncator

from jobs.reports.clock import seconds_between
from jobs.reports.failures import read_sample_message
from jobs.reports.formatting import format_duration
from jobs.reports.queues import QueueReport
from jobs.reports.status import Status
from jobs.reports.workers import WorkerReport
from jobs.store.states import State

MAX_MESSAGE_LENGTH = 200


def status_as_text(status: Status) -> str:
    problems = [f"! {escape_unprintable(problem.text)}" for problem in status.problems]
    sections = [
        "\n".join(problems) or f"All is well: {status.healthy_summary}",
        _queue_table(status),
        _paused_task_table(status),
        _failure_table(status),
        _worker_table(status),
        _schedule_table(status),
    ]
    return "\n\n".join(filter(None, sections))


def escape_unprintable(text: str) -> str:
    """Escapes control characters, so that a name cannot move the cursor or forge a line."""
    return "".join(
        char if char.isprintable() or char == "\N{NO-BREAK SPACE}" else repr(char)[1:-1]
        for char in text
    )


def _queue_table(status: Status) -> str:
    rows = [
        [queue.name, *queue.counts.values(), format_duration(queue.oldest_wait), _outlook(queue)]
        for queue in status.queues
    ]
    return _table(["queue", *State.values, "oldest wait", "backlog"], rows)


def _outlook(queue: QueueReport) -> str:
    """What will become of the queue's backlog."""
    if queue.pause:
        return "paused"
    if not queue.backlog:
        return "none"
    if queue.drains_in is None:
        return "not draining"
    return f"clears in {format_duration(queue.drains_in)}"


def _paused_task_table(status: Status) -> str:
    rows = [
        [
            task.pause.task,
            task.pause.paused_by or "-",
            _relative_time(task.pause.paused_at, status.now),
            task.waiting,
        ]
        for task in status.paused_tasks
    ]
    return _table(["paused task", "paused by", "paused", "waiting"], rows)


def _failure_table(status: Status) -> str:
    rows = [
        [
            group.task,
            group.error_type or "-",
            group.error_place or "-",
            group.state,
            group.count,
            _relative_time(group.last_seen, status.now),
            Truncator(read_sample_message(group)).chars(MAX_MESSAGE_LENGTH) or "-",
        ]
        for group in status.failures
    ]
    headings = ["failing task", "error", "raised at", "state", "jobs", "last seen", "message"]
    return _table(headings, rows)


def _worker_table(status: Status) -> str:
    rows = [
        [
            worker.name,
            ",".join(worker.row.queues) or "all",
            f"{worker.running_jobs} of {worker.row.concurrency}",
            _relative_time(worker.row.heartbeat_at, status.now),
            _condition(worker),
        ]
        for worker in status.workers
    ]
    return _table(["worker", "queues", "slots in use", "heartbeat", "condition"], rows)


def _condition(worker: WorkerReport) -> str:
    if worker.cannot_work:
        return "cannot work"
    return "leader" if worker.is_leader else worker.condition


def _schedule_table(status: Status) -> str:
    rows = []
    for schedule in status.schedules:
        last_run = next_run = "-"
        if row := schedule.row:
            last_run = _relative_time(row.last_at, status.now)
            next_run = _relative_time(row.next_at, status.now)
            if row.paused_at or schedule.is_held_up:
                next_run = "paused" if row.paused_at else "held up by its job"
        rows.append([schedule.task, schedule.recurrence, last_run, next_run])
    return _table(["schedule", "recurs", "last run", "next run"], rows)


def _relative_time(moment: datetime | None, now: datetime) -> str:
    if moment is None:
        return "-"
    seconds = round(seconds_between(moment, now))
    return f"{format_duration(seconds)} ago" if seconds >= 0 else f"in {format_duration(-seconds)}"


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns under their headings, or nothing at all if there are no rows."""
    cells = [[escape_unprintable(str(cell)) for cell in row] for row in rows]
    if not cells:
        return ""
    cells.insert(0, [heading.upper() for heading in headings])
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
