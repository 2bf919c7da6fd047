"""The leader's pass for the jobs of dead workers."""

import logging
from functools import partial

from django.utils.translation import gettext_lazy as _

from jobs.attempt import outcomes
from jobs.conf.logs import REPEATS_A_FAILURE, one_line
from jobs.store import finishing, notify, step_transactions, workers, workflows
from jobs.store.connection import run_all_batches
from jobs.store.errors import DATABASE_ERRORS, Outage
from jobs.store.limits import holds
from jobs.store.metrics import QueueCounts
from jobs.worker.leader.base import Batches, MaintenancePass, PollNews
from jobs.worker.leader.duty import best_effort

logger = logging.getLogger("jobs.worker")


class Rescuer(MaintenancePass):
    """Ends the attempts of stale workers as abandoned, so that their jobs can run again.

    A worker counts as stale if it was so at the time of the latest steady poll, and not by the
    present time. An outage may have begun and ended since that poll without the supervisor having
    noticed yet, and that would make healthy workers look stale.
    """

    name = "rescuer"
    description = _("takes jobs back from dead workers")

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
        # This comes first, because a step that froze just before its commit has its job locked.
        for label in step_transactions.lost_labels(self.db, as_of):
            self._end_transaction(label)
            yield 0
        while ids := workers.abandoned_jobs(self.db, as_of, self.bad_rows.ids):
            yield from self.bad_rows.write(ids, partial(self._abandon, as_of))
        workers.delete_stale_workers(self.db, as_of)
        return None

    def _end_transaction(self, label: str) -> None:
        """Another role's session may be beyond this worker, and that must not stop any rescue."""
        try:
            step_transactions.end(self.db, [label])
        except Outage:
            raise
        except DATABASE_ERRORS as error:
            line = "Cannot end the session “%s”, whose attempt has lost its job. %s"
            logger.error(line, label, one_line(error))
        else:
            logger.warning("The session “%s” was ended, as its attempt has lost its job.", label)

    def _abandon(self, as_of: float, ids: list[str]) -> int:
        with self.db.atomic():
            jobs = workers.lock_abandoned_jobs(self.db, as_of, ids)
            abandoned = [
                outcomes.abandoned(job, f"Its worker, {job.worker}, went stale.", self.options)
                for job in jobs
            ]
            written = finishing.finish(self.db, abandoned)
            holds.ask_for_rebalance(self.db, [job.limit_key for job in jobs])
            notify.something_changed(self.db)
        states = {id: state for id, _claim, state, _has_dependents in written}
        counts = QueueCounts()
        for job, outcome in zip(jobs, abandoned, strict=True):
            counts.count_outcome(job, "abandoned", states[job.id])
            level = logging.ERROR if states[job.id] == "failed" else logging.WARNING
            line = "job=%s task=%s attempt=%d outcome=abandoned state=%s worker=%s"
            values = (job.id, job.task, job.attempt, states[job.id], job.worker)
            extra = {REPEATS_A_FAILURE: outcomes.has_own_report(outcome)}
            logger.log(level, line, *values, extra=extra)
        with best_effort():  # The releaser finds whatever is missed here.
            ended = [id for id, _claim, _state, has_dependents in written if has_dependents]
            run_all_batches(workflows.release_dependents(self.db, ended))
        # No rescue should fail for the charts' sake. The heartbeat reports a fault of their tables.
        with best_effort():
            counts.flush(self.db)
        return len(jobs)
