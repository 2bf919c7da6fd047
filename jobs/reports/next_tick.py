"""Foresees what keeps a schedule's next tick from running. `worker.leader.ticks` has the rules."""

from __future__ import annotations

from dataclasses import dataclass

from django.utils.translation import gettext as _

from jobs.definition import registry
from jobs.enqueuing.new_job import Tick
from jobs.enqueuing.rows import build_rows
from jobs.models import Job, StoredSchedule
from jobs.reports.clock import database_now
from jobs.reports.limits import LIMIT_COLUMNS
from jobs.reports.obstacles import Obstacles
from jobs.store import schedules, stored_schedules
from jobs.store.connection import CallerConnection
from jobs.store.payload import encode_arguments
from jobs.store.schedules import ScheduleRow
from jobs.store.states import State


@dataclass(frozen=True)
class NextTick:
    """A schedule as the leader will read it. Its texts are empty if nothing is in the way."""

    path: str
    queue: str
    arguments: str
    row: ScheduleRow | None  # None until a leader has seen a recurring task.
    is_broken: bool = False

    @classmethod
    def of_recurring_task(cls, path: str) -> NextTick:
        task = registry.resolve(path)
        rows = schedules.read(CallerConnection(), registry.paths_of(task))
        row = rows.get(registry.newest_path_among(task, rows) or "")
        return cls(path, task.queue_name, encode_arguments([], {}), row)

    @classmethod
    def of_stored(cls, name: str) -> NextTick | None:
        for _name, call, _timing, row in stored_schedules.read(CallerConnection(), [name]):
            task = registry.find(call.task)
            queue = call.queue or (task.queue_name if task else "")
            is_broken = StoredSchedule.objects.filter(name=name, error__isnull=False).exists()
            return cls(call.task, queue, call.arguments, row, is_broken)
        return None

    def lasting_obstacle(self) -> str:
        """What keeps every tick from running until someone sees to it."""
        obstacles = Obstacles()
        return self._why_it_cannot_tick(obstacles) or obstacles.of_queue(self.queue, self.path)

    def obstacle_to_run_now(self) -> str:
        if self.row and self.row.job_is_suspended:
            return _(
                "Nothing will run now. Its job is sleeping or waiting in a step, and stands for "
                "this run too. To go on sooner, open that job."
            )
        obstacles = Obstacles()
        if text := self._why_it_cannot_tick(obstacles):
            return text
        if self.row and self.row.job_state == State.RUNNING:
            text = _("Its previous job is still running, and this run waits until that has ended.")
            return f"{text} {obstacles.of_queue(self.queue, self.path)}".strip()
        if job := self.row and self.row.job_id and Job.objects.filter(id=self.row.job_id).first():
            text = _("Its unfinished job stands for this run.")
        elif job := self._new_job():
            text = _("Its job will be enqueued now.")
        else:
            return _("Its job may not be enqueued: its task's keys cannot be worked out here.")
        # The leader moves the job to the task's queue, and ends its snooze or its wait for a retry.
        job.queue, job.state, job.run_at = self.queue, State.AVAILABLE, database_now()
        obstacle = obstacles.of_job(job)
        return obstacle and f"{text} {obstacle}"

    def _why_it_cannot_tick(self, obstacles: Obstacles) -> str:
        if not obstacles.has_leader:
            text = _("There is no leader to enqueue its jobs, because no live worker is running.")
            return f"{text} {obstacles.of_queue(self.queue, self.path, pauses_only=True)}".strip()
        if self.is_broken:
            return _("The schedule is broken, so it enqueues no job until its error is fixed.")
        if not registry.find(self.path):
            return _("The web server cannot import its task. If the leader cannot, nothing runs.")
        return ""

    def _new_job(self) -> Job | None:
        """The job that the tick would enqueue, unsaved. The task's code gives its limit key."""
        db = CallerConnection()
        try:
            with db.atomic():  # A key function's failed query must not end the transaction.
                tick = Tick(registry.resolve(self.path), self.arguments)
                [row] = build_rows(db, [tick])
        except Exception:
            return None
        limit = {name: row.get(name) for name in LIMIT_COLUMNS}
        return Job(task=row["task"], blocked=False, paused=False, **limit)
