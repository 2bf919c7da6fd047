"""The leader's pass for the jobs of paused tasks."""

from functools import partial

from django.utils.translation import gettext_lazy as _

from jobs.definition import registry
from jobs.store import task_pauses
from jobs.worker.leader.base import Batches, MaintenancePass, PollNews


class Pauses(MaintenancePass):
    """Moves the jobs of paused tasks to `waiting`, and back once their task is resumed."""

    name = "pauses"
    description = _("sets the jobs of paused tasks aside, and brings them back")

    _paused_paths: frozenset[str] = frozenset()  # As of the latest poll.

    @property
    def interval(self) -> float:
        return 60.0  # The poll says when it is needed sooner.

    def on_poll(self, news: PollNews) -> float | None:
        before, self._paused_paths = self._paused_paths, frozenset(news.poll.paused_paths)
        if news.poll.has_jobs_to_resume or self._paused_paths - before:
            return 0.0
        # More jobs of a paused task may be enqueued or fall due at any time.
        return self.options.scheduler_interval if self._paused_paths else None

    def run(self) -> Batches:
        while ids := task_pauses.jobs_to_resume(self.db, self.bad_rows.ids):
            yield from self.bad_rows.write(ids, partial(task_pauses.unmark, self.db))
        if not (paused := task_pauses.paused_paths(self.db)):
            return None
        for task in filter(None, map(registry.find, paused)):
            if not paused.issuperset(paths := registry.paths_of(task)):
                task_pauses.extend_to(self.db, paths)
        for ids in task_pauses.jobs_to_mark(self.db):
            yield from self.bad_rows.write(ids, partial(task_pauses.mark, self.db))
            yield 0  # The other passes get a turn even if the stretch had no such job.
        return None
