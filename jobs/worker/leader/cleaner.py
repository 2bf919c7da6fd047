"""The leader's pass for old rows."""

from functools import partial

from django.utils.translation import gettext_lazy as _

from jobs.store import metrics, prune
from jobs.store.connection import BATCH
from jobs.store.limits import sweeps
from jobs.worker.leader.base import Batches, MaintenancePass


class Cleaner(MaintenancePass):
    """Deletes finished jobs that are past their `KEEP_` period, and other rows that are spent."""

    name = "cleaner"
    description = _("deletes old finished jobs")
    makes_jobs_available = False
    jobs_depend_on_it = False

    @property
    def interval(self) -> float:
        return self.options.cleaner_interval

    def run(self) -> Batches:
        delete = partial(prune.delete_old_jobs, self.db, self.options)
        for ids in prune.old_jobs(self.db, self.options):
            yield from self.bad_rows.write(ids, delete)
            yield 0  # The other passes get a turn even if every job of the batch has to stay.
        # These two yield 0 as well, because the admin shows the sum as a number of jobs.
        while metrics.delete_old_minutes(self.db) == BATCH:
            yield 0
        while sweeps.review_keys(self.db) == BATCH:
            yield 0
        return None
