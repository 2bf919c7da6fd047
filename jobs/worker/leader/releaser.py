"""The leader's pass for jobs that wait for other jobs, or for room under a limit."""

import secrets
from functools import partial

from django.utils.translation import gettext_lazy as _

from jobs.conf.options import Options
from jobs.store import workflows
from jobs.store.connection import Connection
from jobs.store.limits import admission, sweeps
from jobs.worker.leader.base import Batches, MaintenancePass


class Releaser(MaintenancePass):
    """Checks the waiting jobs, and releases those whose wait is over.

    A worker that finishes a job releases the jobs that waited for it at once. But it cannot see a
    dependent job whose transaction has not committed, it skips locked rows, and it may die first.
    This pass catches whatever was missed in those ways.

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

    def run(self) -> Batches:
        for ids in workflows.blocked_jobs(self.db):
            yield from self.bad_rows.write(ids, partial(workflows.release_if_ready, self.db))
        keys, self._last_key = sweeps.keys_with_unused_room(self.db, self._last_key)
        for start in range(0, len(keys), admission.KEYS_AT_ONCE):
            yield self.rebalance(keys[start : start + admission.KEYS_AT_ONCE]).moved
        return None
