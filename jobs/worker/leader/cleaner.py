"""The leader's pass for old rows."""

from functools import partial

from django.utils.translation import gettext_lazy as _

from jobs.conf.options import Options
from jobs.store import bookmarks, metrics, prune
from jobs.store.connection import BATCH, Connection
from jobs.store.limits import sweeps
from jobs.worker.leader.base import Batches, MaintenancePass


class Cleaner(MaintenancePass):
    """Deletes finished jobs that are past their `KEEP_` period, and other rows that are spent."""

    name = "cleaner"
    description = _("deletes old finished jobs")
    makes_jobs_available = False
    jobs_depend_on_it = False

    def __init__(self, db: Connection, options: Options) -> None:
        super().__init__(db, options)
        self._bookmark = bookmarks.Bookmark(db, self.name)

    @property
    def interval(self) -> float:
        return self.options.cleaner_interval

    def run(self) -> Batches:
        delete = partial(prune.delete_old_jobs, self.db, self.options)
        for ids in prune.old_jobs(self.db, self.options):
            yield from self.bad_rows.write(ids, delete)
            yield 0  # The other passes get a turn even if every job of the batch has to stay.
        # The rest yield 0 as well, because the admin shows the sum as a number of jobs.
        while metrics.delete_old_counts(self.db) >= BATCH:
            yield 0
        while sweeps.review_keys(self.db) == BATCH:
            yield 0
        while self._delete_orphans():
            yield 0
        return None

    def _delete_orphans(self) -> bool:
        """Return whether to go on. Orphans are rare, so a run ends at a batch that has none."""
        has_deleted, last_id = prune.delete_orphans(self.db, self._bookmark.read())
        self._bookmark.move_to(last_id or bookmarks.START)
        return has_deleted and last_id is not None
