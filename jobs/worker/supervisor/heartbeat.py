"""The supervisor's heartbeat, which keeps this worker's jobs from being rescued."""

from jobs.conf.options import Options
from jobs.store import notify, workers
from jobs.store.connection import Connection
from jobs.store.metrics import QueueCounts
from jobs.store.workers import WorkerIdentity


class Heartbeat:
    """Owns this worker's row. The counts for the metrics are written along with each heartbeat."""

    def __init__(
        self, db: Connection, worker: WorkerIdentity, options: Options, counts: QueueCounts
    ) -> None:
        self.next_at = 0.0
        self._db, self._worker, self._options, self._counts = db, worker, options, counts

    def make_due(self) -> None:
        self.next_at = 0.0

    def send(self, now: float, *, stopping: bool) -> None:
        stale_after = self._options.heartbeat_stale_after
        workers.heartbeat(self._db, self._worker, stale_after, stopping=stopping)
        self.next_at = now + self._options.heartbeat_interval
        self._counts.flush(self._db)
        if stopping:  # This makes the others poll, so that one of them takes the lead at once.
            notify.something_changed(self._db)

    def deregister(self) -> None:
        self._counts.flush(self._db)
        workers.deregister(self._db, self._worker.id)
        notify.something_changed(self._db)
