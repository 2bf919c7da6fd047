"""Says what still keeps jobs from starting, after a button or a command has set them going.

The rules are those of a job's page, in `wait_reasons`. Waiting for a turn or a slot is no obstacle.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache
from uuid import UUID

from django.db.models import Count, QuerySet, Window
from django.utils.translation import gettext as _
from django.utils.translation import ngettext_lazy

from jobs.definition import registry
from jobs.models import Job, Pause, TaskPause
from jobs.reports.clock import database_now
from jobs.reports.formatting import format_number
from jobs.reports.limits import LIMIT_COLUMNS, read_usage, read_usages
from jobs.reports.sql import fetch_all
from jobs.reports.suspension import SUSPENSION_COLUMNS
from jobs.reports.wait_reasons import describe_wait, find_obstacle
from jobs.reports.workers import read_workers
from jobs.store.states import FINISHED, State
from jobs.store.workflows import IS_BROKEN

MAX_SENTENCES = 5
JOBS_CHECKED = 1000  # Of a resumed task, to learn their queues.

# Jobs that are alike in these columns have the same obstacle.
_COLUMNS = ("task", "queue", "paused", "run_at", *SUSPENSION_COLUMNS, *LIMIT_COLUMNS)

_BROKEN_DEPENDENCY = f"""
    SELECT 1 FROM (
        SELECT always, (SELECT state FROM jobs_job WHERE id = upstream_id) AS upstream_state
        FROM jobs_dependency WHERE job_id = %(job)s AND NOT met
    ) AS dependency
    WHERE {IS_BROKEN} LIMIT 1
"""

_COUNTED = {
    "task": ngettext_lazy(
        "%(count)s job cannot start until the paused task %(name)s is resumed.",
        "%(count)s jobs cannot start until the paused task %(name)s is resumed.",
        "number",
    ),
    "queue": ngettext_lazy(
        "%(count)s job cannot start until the paused queue %(name)s is resumed.",
        "%(count)s jobs cannot start until the paused queue %(name)s is resumed.",
        "number",
    ),
    "worker": ngettext_lazy(
        "%(count)s job cannot start, because no live worker takes jobs from the %(name)s queue.",
        "%(count)s jobs cannot start, because no live worker takes jobs from the %(name)s queue.",
        "number",
    ),
    "hold": ngettext_lazy(
        "%(count)s job is waiting for a hold on its limit key to end.",
        "%(count)s jobs are waiting for holds on their limit keys to end.",
        "number",
    ),
    "upstream": ngettext_lazy(
        "%(count)s job is waiting for upstream jobs, and is cancelled again if it needs one that "
        "stays cancelled.",
        "%(count)s jobs are waiting for upstream jobs, and are cancelled again if they need one "
        "that stays cancelled.",
        "number",
    ),
    "running": ngettext_lazy(
        "%(count)s job is waiting for room under its limit.",
        "%(count)s jobs are waiting for room under their limits.",
        "number",
    ),
    "step": ngettext_lazy(
        "%(count)s job is waiting in a step.",
        "%(count)s jobs are waiting in a step.",
        "number",
    ),
}
_COUNTED_AS = {"rate": "running", "event": "step", "jobs": "step"}


class Obstacles:
    """Knows the pauses and workers of one moment. Its texts are empty if nothing is in the way."""

    def __init__(self) -> None:
        self._now = database_now()
        self._workers = cache(read_workers)
        self._queue_pauses = Pause.objects.in_bulk()
        self._task_pauses = {path: row for row in TaskPause.objects.all() for path in row.paths}

    @property
    def has_leader(self) -> bool:
        return any(worker.is_leader for worker in self._workers())

    def of_job_with_id(self, job_id: str | UUID) -> str:
        job = _unstarted([job_id]).first()
        return self.of_job(job) if job else ""

    def of_job(self, job: Job) -> str:
        """The job need not have been saved."""
        pause, usage = self._pause_of(job), read_usage(job)
        if not (kind := find_obstacle(job, pause, usage, self._now, self._workers)):
            return ""
        text = describe_wait(kind, job, pause, usage, self._now)
        if kind == "hold":
            return text + " " + _("Making the job due does not end that hold.")
        if kind == "upstream" and fetch_all(_BROKEN_DEPENDENCY, {"job": job.id}):
            return _(
                "This job will be cancelled again, because it needs an upstream job that was "
                "cancelled or deleted. Retry that one first, if it still exists."
            )
        return text

    def of_queue(self, queue: str, task: str = "", *, pauses_only: bool = False) -> str:
        """What holds up every job of the queue, or every job that the task has in it."""
        job = Job(task=task, queue=queue, state=State.AVAILABLE, blocked=False, paused=False)
        kind = find_obstacle(job, self._pause_of(job), None, self._now, self._workers)
        if pauses_only and kind == "worker":
            return ""
        text = {
            "task": _("No job of the task %(task)s can start, because that task is paused."),
            "queue": _("No job of the %(queue)s queue can start, because that queue is paused."),
            "worker": _(
                "No job of the %(queue)s queue can start, because no live worker takes it."
            ),
        }.get(kind or "", "")
        return text % {"task": task, "queue": queue}

    def of_task(self, path: str) -> str:
        """What holds up the queues of a task that has just been resumed."""
        task = registry.find(path)
        paths = registry.paths_of(task) if task else [path]
        waiting = Job.objects.filter(paused=True, state=State.WAITING, task__in=paths)
        queues = set(waiting.values_list("queue", flat=True)[:JOBS_CHECKED])
        queues = queues or ({task.queue_name} if task else set())
        sentences = [text for queue in sorted(queues) if (text := self.of_queue(queue))]
        return " ".join(sentences[:MAX_SENTENCES])

    def count(self, job_ids: Iterable[str | UUID]) -> Counter[str]:
        """Counts the jobs for `describe_counts`, under keys like "queue:emails" and "hold:"."""
        group_size = Window(Count("id"), partition_by=_COLUMNS)
        jobs = _unstarted(job_ids).annotate(group_size=group_size).distinct(*_COLUMNS)
        usages, counts = read_usages(jobs), Counter[str]()
        for job in jobs:
            usage = usages.get(job.limit_key or "")
            kind = find_obstacle(job, self._pause_of(job), usage, self._now, self._workers) or ""
            name = {"task": job.task, "queue": job.queue, "worker": job.queue}.get(kind, "")
            if (kind := _COUNTED_AS.get(kind, kind)) in _COUNTED:
                counts[f"{kind}:{name}"] += job.group_size
        return counts

    def _pause_of(self, job: Job) -> TaskPause | Pause | None:
        return self._task_pauses.get(job.task) or self._queue_pauses.get(job.queue)


def describe_counts(counts: Mapping[str, int]) -> str:
    """A sentence for each of the commonest obstacles."""
    ranked, sentences = Counter(counts).most_common(), []
    for key, count in ranked[:MAX_SENTENCES]:
        kind, _colon, name = key.partition(":")
        if kind in _COUNTED:
            values = {"number": count, "count": format_number(count), "name": name}
            sentences.append(_COUNTED[kind] % values)
    if others := sum(count for _key, count in ranked[MAX_SENTENCES:]):
        text = _("Jobs that are waiting for something else: %(count)s.")
        sentences.append(text % {"count": format_number(others)})
    return " ".join(sentences)


def _unstarted(job_ids: Iterable[str | UUID]) -> QuerySet[Job]:
    jobs = Job.objects.filter(id__in=list(job_ids)).exclude(state__in=[State.RUNNING, *FINISHED])
    return jobs.only(*_COLUMNS)
