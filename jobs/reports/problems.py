"""The rules for what counts as a problem, and the sentences that tell an operator about each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from jobs.masking import Mask
from jobs.models import Pass
from jobs.reports.clock import seconds_between
from jobs.reports.formatting import format_duration, format_number
from jobs.reports.paused_tasks import PausedTask
from jobs.reports.queues import QueueReport
from jobs.reports.schedules import BrokenSchedules
from jobs.reports.sql import fetch_all
from jobs.reports.workers import WorkerReport
from jobs.reports.workflows import StalledWorkflow
from jobs.store.faults import Fault

# Bursts, long reports and slow passes are normal, so each is a problem only after ten minutes.
LONG_WAIT_SECONDS = 600
OLD_TRANSACTION_SECONDS = 600
LATE_PASS_SECONDS = 600
# One failure of a maintenance pass may be a lost connection, which its next run makes up for.
PASS_FAILURES_IN_A_ROW = 2

_OLDEST_TRANSACTION = """
    SELECT description, extract(epoch FROM statement_timestamp() - began)::float8 FROM (
        -- Other sessions that hold vacuum back, because they have a snapshot or have written.
        SELECT concat_ws(', ', 'pid ' || pid, nullif(application_name, ''), usename, state),
            xact_start
        FROM pg_stat_activity
        WHERE datname = current_database() AND backend_type = 'client backend'
            AND pid <> pg_backend_pid() AND (backend_xmin IS NOT NULL OR backend_xid IS NOT NULL)
        UNION ALL
        -- Transactions that wait for a two-phase commit do the same, though they have no session.
        SELECT 'PREPARE TRANSACTION ' || quote_literal(gid), prepared FROM pg_prepared_xacts
        WHERE database = current_database()
    ) transactions(description, began)
    -- The oldest of them, if it is old enough to matter.
    WHERE began < statement_timestamp() - make_interval(secs => %(seconds)s) ORDER BY began LIMIT 1
"""

# The metrics show these names, so they are public. Each has a rule in jobs/alerts.yml.
Kind = Literal[
    "no_leader",
    "stale_worker",
    "fault",
    "minor_fault",
    "queue_without_worker",
    "queue_paused",
    "not_draining",
    "task_paused",
    "broken_schedule",
    "maintenance",
    "stalled",
    "old_transaction",
]

_SECTIONS: dict[Kind, str] = {
    "no_leader": "workers",
    "stale_worker": "workers",
    "fault": "workers",
    "minor_fault": "workers",
    "queue_without_worker": "queues",
    "queue_paused": "queues",
    "not_draining": "queues",
    "task_paused": "paused-tasks",
    "broken_schedule": "schedules",
    "maintenance": "maintenance",
    "stalled": "stalled",
}


@dataclass(frozen=True)
class Problem:
    """Something that an operator should know about."""

    text: str
    kind: Kind
    critical: bool = False  # It fails `jobs check`, and shows on the admin's front page.
    queue: str = ""  # This and the next are set if it is about one queue or one task.
    task: str = ""

    @property
    def section(self) -> str:
        """The id of the overview's section that has the details, if there is one."""
        return _SECTIONS.get(self.kind, "")


def worker_problems(workers: Sequence[WorkerReport]) -> Iterator[Problem]:
    if all(worker.condition == "stale" for worker in workers):  # Also true if there are none.
        text = _(
            "No worker is running, so jobs, retries and schedules are on hold. "
            "Start one with “manage.py runworker”."
        )
        yield Problem(text, "no_leader", critical=True)
    elif not any(worker.is_leader for worker in workers):
        text = _(
            "Every worker is shutting down, so there is no leader. "
            "Jobs, retries and schedules are on hold until another worker starts."
        )
        yield Problem(text, "no_leader", critical=True)
    for worker in workers:
        if worker.condition == "stale":
            text = _("Worker %(name)s is stale and may have died: no heartbeat for %(duration)s.")
            values = {"name": worker.name, "duration": format_duration(worker.heartbeat_age)}
            yield Problem(text % values, "stale_worker")
        for fault in worker.faults:
            yield _fault_problem(worker, fault)


def _fault_problem(worker: WorkerReport, fault: Fault) -> Problem:
    if others := fault["other_jobs"]:
        text = ngettext(
            "Worker %(name)s cannot %(action)s and %(count)s other job. %(cause)s",
            "Worker %(name)s cannot %(action)s and %(count)s other jobs. %(cause)s",
            others,
        )
    else:
        text = _("Worker %(name)s cannot %(action)s. %(cause)s")
    values = {
        "name": worker.name,
        "action": fault["action"],
        "count": format_number(others),
        "cause": Mask().text(fault["cause"]),
    }
    # Once an able worker has taken the lead, a pass that fails on this one holds up no job.
    holds_up_jobs = worker.is_leader if fault["stops"] == "leading" else fault["stops"] != "nothing"
    return Problem(
        text % values, "fault" if holds_up_jobs else "minor_fault", critical=holds_up_jobs
    )


def queue_problems(queues: Sequence[QueueReport]) -> Iterator[Problem]:
    for queue in queues:
        if not queue.backlog:
            continue
        kind: Kind
        critical = False
        if queue.pause:
            kind = "queue_paused"
            cause = _("The %(queue)s queue is paused.")
        elif not queue.live_workers:
            kind = "queue_without_worker"
            cause = _("No worker is taking jobs from the %(queue)s queue.")
            # Jobs that only wait for a limit could not start even if there were a worker. They
            # become available when it has room, and the problem is critical from then on.
            critical = bool(queue.could_start)
        elif queue.oldest_wait > LONG_WAIT_SECONDS and queue.drains_in is None:
            kind = "not_draining"
            cause = _(
                "The %(queue)s queue is not draining: jobs arrive at least as fast as they finish."
            )
        else:
            continue
        backlog = ngettext(
            "%(count)s job is due, and has waited %(duration)s.",
            "%(count)s jobs are due, and the oldest has waited %(duration)s.",
            queue.backlog.value,
        )
        duration = format_duration(round(queue.oldest_wait))
        values = {"queue": queue.name, "count": queue.backlog, "duration": duration}
        yield Problem(f"{cause % values} {backlog % values}", kind, critical, queue=queue.name)


def paused_task_problems(tasks: Sequence[PausedTask]) -> Iterator[Problem]:
    for task in tasks:
        if task.waiting:
            text = ngettext(
                "The task %(task)s is paused. %(count)s job is waiting for it to be resumed.",
                "The task %(task)s is paused. %(count)s jobs are waiting for it to be resumed.",
                task.waiting.value,
            )
            values = {"task": task.pause.task, "count": task.waiting}
            yield Problem(text % values, "task_paused", task=task.pause.task)


def schedule_problems(broken: BrokenSchedules) -> Iterator[Problem]:
    """One customer's schedule stops no other job, so it does not make the queue unhealthy."""
    if broken.count:
        text = ngettext(
            "%(count)s stored schedule is broken, and enqueues no jobs: %(names)s.",
            "%(count)s stored schedules are broken, and enqueue no jobs: %(names)s.",
            broken.count,
        )
        names = ", ".join(f"“{name}”" for name in broken.first_names)
        if broken.count > len(broken.first_names):
            names = _("%(names)s and more") % {"names": names}
        values = {"count": format_number(broken.count), "names": names}
        yield Problem(text % values, "broken_schedule")


def maintenance_problems(
    passes: Sequence[Pass], leader: WorkerReport | None, now: datetime
) -> Iterator[Problem]:
    # A pass for which the leader reports a fault is already listed, with its cause.
    listed = {fault["maintenance_pass"] for fault in leader.faults} if leader else set()
    for row in passes:
        if row.name in listed:
            continue
        # A pass that last ran under an earlier leader may be late only because no one led since.
        run_by_leader = leader is not None and leader.row.id == row.worker
        if row.failures >= PASS_FAILURES_IN_A_ROW:
            text = _("Maintenance is failing: the %(name)s pass failed %(count)s times in a row.")
            values = {"name": row.name, "count": format_number(row.failures)}
            yield Problem(text % values, "maintenance")
        elif run_by_leader and seconds_between(row.next_at, now) > LATE_PASS_SECONDS:
            text = _("Maintenance seems stuck: the %(name)s pass last ran %(duration)s ago.")
            duration = format_duration(seconds_between(row.ran_at, now))
            yield Problem(text % {"name": row.name, "duration": duration}, "maintenance")


def workflow_problems(stalled: Sequence[StalledWorkflow]) -> Iterator[Problem]:
    if stalled:
        text = ngettext(
            "A workflow is stalled: %(count)s job has failed, and holds up %(held_up)s more.",
            "Workflows are stalled: %(count)s jobs have failed, and hold up %(held_up)s more.",
            stalled[0].total,
        )
        values = {"count": format_number(stalled[0].total), "held_up": stalled[0].held_up_in_all}
        yield Problem(text % values, "stalled")


def database_problems() -> Iterator[Problem]:
    for description, age in fetch_all(_OLDEST_TRANSACTION, {"seconds": OLD_TRANSACTION_SECONDS}):
        text = _(
            "A database transaction has been open for %(duration)s (%(description)s). "
            "Until it ends it blocks vacuum, so dead rows pile up and slow the queue down."
        )
        values = {"description": description, "duration": format_duration(age)}
        yield Problem(text % values, "old_transaction")
