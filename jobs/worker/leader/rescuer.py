"""The leader's pass for the jobs of dead workers."""

import logging

from django.utils.translation import gettext_lazy as _

from jobs.attempt import outcomes
from jobs.store import finishing, notify, workers
from jobs.store.metrics import QueueCounts
from jobs.store.rows import JobRow
from jobs.worker.leader.base import Batches, MaintenancePass, PollNews

logger = logging.getLogger("jobs.worker")


class Rescuer(MaintenancePass):
    """Ends the attempts of stale workers as abandoned, so that their jobs can run again.

    A worker counts as stale if it was so at the time of the latest steady poll, and not by the
    present time. An outage may have begun and ended since that poll without the supervisor having
    noticed yet, and that would make healthy workers look stale.
    """

    name = "rescuer"
    description = _("takes jobs back from dead workers")
    runs_before_burst_exits = False  # A burst waits for the leader's thread to rescue.

    _steady_poll_time: float | None = None

    @property
    def interval(self) -> float:
        return self.options.rescuer_interval

    @property
    def may_start(self) -> bool:
        return self._steady_poll_time is not None

    def on_poll(self, news: PollNews) -> float | None:
        self._steady_poll_time = news.poll.now if news.is_steady else None
        return 0.0 if news.poll.has_abandoned_jobs else None

    def run(self) -> Batches:
        assert self._steady_poll_time is not None
        return self.rescue(as_of=self._steady_poll_time)

    def rescue(self, as_of: float) -> Batches:
        while True:
            with self.db.atomic():
                jobs = workers.lock_abandoned_jobs(self.db, as_of)
                if not jobs:
                    workers.delete_stale_workers(self.db, as_of)
                    return None
                states = self._abandon(jobs)
            for job in jobs:
                level = logging.ERROR if states[job.id] == "failed" else logging.WARNING
                line = "job=%s task=%s attempt=%d outcome=abandoned state=%s worker=%s"
                logger.log(level, line, job.id, job.task, job.attempt, states[job.id], job.worker)
            yield len(jobs)

    def _abandon(self, jobs: list[JobRow]) -> dict[str, str]:
        """Return each job's new state."""
        abandoned = [
            outcomes.abandoned(job, f"Its worker, {job.worker}, went stale.", self.options)
            for job in jobs
        ]
        # The dependents of a job that fails here are left to the releaser.
        written = finishing.finish(self.db, abandoned)
        states = {id: state for id, _claim, state, _has_dependents in written}
        counts = QueueCounts()
        for job in jobs:
            counts.count_outcome(job, "abandoned", states[job.id])
        counts.flush(self.db)
        notify.something_changed(self.db)
        return states
