"""The leader's pass for old rows."""

from django.utils.translation import gettext_lazy as _

from jobs.store import metrics, prune
from jobs.store.connection import BATCH
from jobs.worker.leader.base import Batches, MaintenancePass


class Cleaner(MaintenancePass):
    """Deletes finished jobs that are past their `KEEP_` period, and the charts' oldest rows."""

    name = "cleaner"
    description = _("deletes old finished jobs")
    makes_jobs_available = False

    @property
    def interval(self) -> float:
        return self.options.cleaner_interval

    def run(self) -> Batches:
        while deleted := prune.delete_old_jobs(self.db, self.options):
            yield deleted
            if deleted < BATCH:
                break
        while metrics.delete_old_minutes(self.db) == BATCH:
            yield 0  # The admin shows the sum as a number of jobs.
        return None
