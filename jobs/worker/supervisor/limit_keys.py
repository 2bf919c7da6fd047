"""The supervisor's side of claiming under limits. `jobs.store.limits` has the statements."""

from collections import Counter
from itertools import islice

from jobs.store.claiming import ClaimRequest
from jobs.store.connection import Connection
from jobs.store.limits import admission
from jobs.store.rows import JobRow

RETRY_DELAY = 0.005  # The seconds before another try, after one that achieved nothing.
# A row that stays locked for so many seconds is locked by a caller, and not by another worker.
LONG_LOCK = 0.2
FORGET_LOCK_AFTER = 10.0


class LimitKeys:
    """Owns the limit keys that must be checked before or beside the next claim.

    A key is checked when a job of its own has ended, since it may have room again. A key is also
    checked, and skipped by the plain claim meanwhile, while another worker has its lock or while
    its many jobs are being moved to `waiting`. Otherwise those jobs would hold up the jobs behind
    them.
    """

    def __init__(self, db: Connection) -> None:
        self._freed: set[str] = set()
        self.skipped: set[str] = set()
        self.next_at = 0.0
        self._db = db
        self._busy_since: dict[str, float] = {}  # By the id of the job whose row was locked.

    @property
    def need_check(self) -> bool:
        return bool(self._freed or self.skipped)

    @property
    def may_have_new_room(self) -> bool:
        return bool(self._freed)

    def on_job_ended(self, key: str) -> None:
        self._freed.add(key)

    def with_keys_to_check(self, slots_by_key: Counter[str], spare_slots: int) -> Counter[str]:
        """Add the keys that need a check to those whose jobs won slots at the front of the queue.

        A key that is only being checked gets one of the `spare_slots` if there is one. Its next job
        can then start at once, without first becoming available and being found by another claim.
        """
        to_check = (self._freed | self.skipped) - slots_by_key.keys()
        for key in islice(to_check, admission.KEYS_AT_ONCE):
            slots_by_key[key] = int(spare_slots > 0)
            spare_slots -= 1
        return slots_by_key

    def claim(
        self, slots_by_key: Counter[str], request: ClaimRequest, now: float, bad_jobs: list[str]
    ) -> tuple[list[JobRow], bool]:
        """Return the jobs that were claimed, and whether the next plain claim may find others."""
        busy_since = {
            id: since for id, since in self._busy_since.items() if now < since + FORGET_LOCK_AFTER
        }
        long_busy = {id for id, since in busy_since.items() if now >= since + LONG_LOCK}
        try:
            result = admission.claim_and_rebalance(
                self._db, slots_by_key, request, long_busy_jobs=long_busy, bad_jobs=bad_jobs
            )
        except Exception:
            self._freed.update(slots_by_key)  # The next try is for the same keys.
            raise
        self._busy_since = dict.fromkeys(result.busy_jobs, now) | busy_since
        self.next_at = 0.0 if result.claimed or result.moved else now + RETRY_DELAY
        self._freed -= slots_by_key.keys() - result.busy_keys
        skipped_before = self.skipped
        self.skipped = (
            (skipped_before - slots_by_key.keys()) | result.crowded_keys | result.busy_keys
        )
        no_longer_skipped = skipped_before - self.skipped
        return result.claimed, bool(result.moved or result.busy_jobs or no_longer_skipped)
