"""The supervisor's releasing of the jobs that waited for the ones that it has finished."""

from collections import deque
from collections.abc import Iterator

from jobs.store import workflows
from jobs.store.connection import Connection
from jobs.worker.leader.duty import best_effort


class Dependents:
    """Owns the releasing that is under way.

    It does one batch on each turn of the loop, so that a job with a million dependents holds up
    neither the claims nor the heartbeat. This only saves time: whatever is dropped here, by an
    error or an exit, the leader's releaser finds on its next round.
    """

    def __init__(self, db: Connection) -> None:
        self._db = db
        self._finished_ids: list[str] = []
        self._under_way: deque[Iterator[int]] = deque()

    def __bool__(self) -> bool:
        return bool(self._finished_ids or self._under_way)

    def add(self, finished_id: str) -> None:
        self._finished_ids.append(finished_id)

    def release_batch(self) -> int:
        """Return how many jobs were released or cancelled. Call this only if there is work."""
        if self._finished_ids:
            self._under_way.append(workflows.release_dependents(self._db, self._finished_ids))
            self._finished_ids = []
        batches = self._under_way.popleft()
        with best_effort():
            if (changed := next(batches, None)) is not None:
                self._under_way.append(batches)
                return changed
        return 0
