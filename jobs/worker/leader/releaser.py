"""The leader's pass for jobs that wait for other jobs, or for room under a limit."""

import secrets
from functools import partial

from django.utils.translation import gettext_lazy as _

from jobs.conf.options import Options
from jobs.store import bookmarks, workflows
from jobs.store.connection import Connection
from jobs.store.limits import admission, sweeps
from jobs.worker.leader.base import Batches, MaintenancePass

MOST_FRUITLESS_STRETCHES = 5  # In one run. Each is a batch of jobs, and takes some milliseconds.


class Releaser(MaintenancePass):
    """Checks the waiting jobs, and releases those whose wait is over.

    A worker that finishes a job releases the jobs that waited for it at once, and reminders make up
    for what it cannot see. But it may die first, and an older release leaves no reminders. This
    pass catches whatever was missed. A million jobs may be waiting, so a run that finds nothing
    stops after a while, and the next one goes on from there.

    Limit keys are rebalanced whenever they gain room, so a key is only left with unused room if a
    worker dies at that moment. Each run checks some hundreds of keys, and so costs little however
    many there are.
    """

    name = "releaser"
    description = _("releases waiting jobs that may now run")

    def __init__(self, db: Connection, options: Options) -> None:
        super().__init__(db, options)
        # Keys are hashes. Starting anywhere among them lets short-lived leaders cover them all.
        self._last_key = secrets.token_hex(16)
        self._bookmark = bookmarks.Bookmark(db, self.name)

    def run(self) -> Batches:
        yield from self._check_blocked_jobs()
        keys, self._last_key = sweeps.keys_with_unused_room(self.db, self._last_key)
        for start in range(0, len(keys), admission.KEYS_AT_ONCE):
            yield self.rebalance(keys[start : start + admission.KEYS_AT_ONCE]).moved
        return None

    def _check_blocked_jobs(self) -> Batches:
        release = partial(workflows.release_if_ready, self.db)
        after = self._bookmark.read()
        has_passed_start, fruitless = False, 0
        while fruitless < MOST_FRUITLESS_STRETCHES:
            has_passed_start |= after == bookmarks.START
            overlooked, last_id = workflows.next_stretch(self.db, after)
            yield from self.bad_rows.write(overlooked, release)
            yield 0  # The other passes get a turn even if the stretch had no such job.
            fruitless += not overlooked
            after = last_id or bookmarks.START
            if has_passed_start and not last_id:
                break
        self._bookmark.move_to(after)
        return None
