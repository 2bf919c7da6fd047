"""The transaction in which a worker locks limit keys, claims their jobs and rebalances them."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from jobs.store import notify
from jobs.store.claiming import ClaimRequest
from jobs.store.connection import BATCH, Connection
from jobs.store.limits import other_queues, writes
from jobs.store.limits.room import KeyState, read_keys
from jobs.store.payload import dumps
from jobs.store.rows import JobRow

KEYS_AT_ONCE = 200
MOST_RETURNED_AT_ONCE = 100  # Of one key's jobs in one queue, from `waiting` to `available`.

# This returns the keys that we have locked, and leaves out the busy ones.
LOCK_KEYS = """
    SELECT name FROM unnest(%(keys)s::text[]) AS name
    WHERE pg_try_advisory_xact_lock(hashtextextended('jobs limit ' || name, 0))
"""


class LimitResult(NamedTuple):
    """What came of claiming for some limit keys and rebalancing them."""

    claimed: list[JobRow]
    busy_keys: set[str]  # Another worker had their lock, so nothing was done for them.
    busy_jobs: set[str]  # The ids of jobs that had their turn and room, but were busy.
    crowded_keys: set[str]  # They have no room, and may have more jobs to move to `waiting`.
    moved: int  # How many jobs were moved to or from `waiting`.


def claim_and_rebalance(
    db: Connection,
    slots_by_key: Mapping[str, int],
    request: ClaimRequest | None,
    *,
    long_busy_jobs: Collection[str] = (),
    bad_jobs: Collection[str] = (),
) -> LimitResult:
    """Claim up to so many jobs of each key, as far as it has room, and then rebalance the keys.

    A busy job keeps its place, and no later job of its key takes its room. That is because another
    worker's claim locks rows for a moment just to look at them, which must not change the order. A
    lock that lasts is a caller's, so `long_busy_jobs` are passed over.

    A job that is ahead in another worker's queue counts as busy too. So if that worker does not
    come for it, the room is not left unused for long.
    """
    with db.atomic():
        our_keys = {key for (key,) in db.query(LOCK_KEYS, {"keys": list(slots_by_key)})}
        busy_keys = slots_by_key.keys() - our_keys
        keys = _LockedKeys(db, read_keys(db, our_keys) if our_keys else [], bad_jobs)
        claimed: list[JobRow] = []
        busy_jobs: dict[str, str] = {}
        if request:
            slots, ahead = keys.leave_room_for_others(slots_by_key, request, long_busy_jobs)
            claimed, busy_jobs = keys.claim(slots, request, passes_busy_jobs=False)
            unused_slots = Counter(key for id, key in busy_jobs.items() if id in long_busy_jobs)
            if unused_slots:
                claimed += keys.claim(unused_slots, request, passes_busy_jobs=True)[0]
            busy_jobs |= ahead
        to_waiting, crowded_keys = keys.move_to_waiting()
        to_available = keys.move_to_available()
    return LimitResult(claimed, busy_keys, set(busy_jobs), crowded_keys, to_waiting + to_available)


def rebalance(db: Connection, keys: Collection[str], bad_jobs: Collection[str] = ()) -> LimitResult:
    """Move the keys' jobs between `available` and `waiting`, without claiming any."""
    if not keys:
        return LimitResult([], set(), set(), set(), 0)
    return claim_and_rebalance(db, dict.fromkeys(keys, 0), None, bad_jobs=bad_jobs)


class _LockedKeys:
    """Owns the room and the turns of some keys, for as long as the transaction has their locks.

    Each of its methods sends a statement only if some key needs it.
    """

    def __init__(self, db: Connection, keys: Sequence[KeyState], bad_jobs: Collection[str]) -> None:
        self._db, self._bad_jobs = db, list(bad_jobs)
        self._keys = {key.name: key for key in keys}
        self._claimed_suspects = 0

    def leave_room_for_others(
        self, slots_by_key: Mapping[str, int], request: ClaimRequest, passed_over: Collection[str]
    ) -> tuple[Mapping[str, int], dict[str, str]]:
        """Return the slots that each key may fill, and by id the keys of the jobs that go first."""
        if request.queues is None:
            return slots_by_key, {}
        in_several_queues = {
            key.name: MOST_RETURNED_AT_ONCE
            for key in self._keys.values()
            if key.only_queue is None and slots_by_key[key.name]
        }
        ahead: dict[str, str] = {}
        for _, params in self._as_far_as_room(in_several_queues):
            ahead |= other_queues.jobs_ahead(self._db, params, request.queues)
        slots = dict(slots_by_key)
        room_owed = Counter(key for id, key in ahead.items() if id not in passed_over)
        for name, count in room_owed.items():
            slots[name] = min(slots[name], self._keys[name].room - count)
        return slots, {id: key for id, key in ahead.items() if slots[key] < slots_by_key[key]}

    def claim(
        self, slots_by_key: Mapping[str, int], request: ClaimRequest, *, passes_busy_jobs: bool
    ) -> tuple[list[JobRow], dict[str, str]]:
        """Return the jobs that were claimed, and by id the keys of those that were busy."""
        claimed: list[JobRow] = []
        busy_jobs: dict[str, str] = {}
        for in_one_lane, params in self._as_far_as_room(slots_by_key):
            statement = writes.claim(in_one_lane=in_one_lane, passes_busy_jobs=passes_busy_jobs)
            suspect_slots = request.suspect_slots - self._claimed_suspects
            params |= request._replace(suspect_slots=suspect_slots).params()
            [(rows, busy)] = self._db.query(statement, params)
            claimed += self._on_claimed(rows or [])
            busy_jobs |= busy or {}
        return claimed, busy_jobs

    def move_to_waiting(self) -> tuple[int, set[str]]:
        """Move a batch of the full keys' jobs. Return how many, and the keys that may have more."""
        full = [key.name for key in self._keys.values() if key.room <= 0 and key.has_available_jobs]
        if not full:
            return 0, set()
        [(moved,)] = self._db.query(
            writes.MOVE_TO_WAITING, {"keys": full, "bad_jobs": self._bad_jobs}
        )
        # No job's finish will free a job that waits for a rate, so the leader must set a timer.
        if moved and any(self._keys[name].rate_seconds for name in full):
            notify.something_changed(self._db)
        return moved, set(full if moved == BATCH else ())

    def move_to_available(self) -> int:
        waiting = [key.name for key in self._keys.values() if key.has_waiting_jobs]
        wanted, total = dict.fromkeys(waiting, MOST_RETURNED_AT_ONCE), 0
        for in_one_lane, params in self._as_far_as_room(wanted):
            statement = writes.move_to_available(in_one_lane=in_one_lane)
            [(moved, has_suspect)] = self._db.query(statement, params | {"suspect_slots": 1})
            # A suspect may have to wait for a process, so the jobs behind it are offered too.
            if has_suspect:
                moved += self._db.query(statement, params | {"suspect_slots": 0})[0][0]
            total += moved
        if total:
            notify.something_changed(self._db)
        return total

    def _as_far_as_room(
        self, wanted: Mapping[str, int]
    ) -> Iterator[tuple[bool, dict[str, object]]]:
        """Yield a statement's parameters for the keys that have one lane, and for the others."""
        groups: dict[bool, list[dict[str, object]]] = {}
        for key in self._keys.values():
            if (most := min(key.room, wanted.get(key.name, 0))) > 0:
                given = key._asdict() | {"wanted": most}
                groups.setdefault(key.is_in_one_lane, []).append(given)
        for in_one_lane, keys in groups.items():
            yield in_one_lane, {"keys": dumps(keys), "bad_jobs": self._bad_jobs}

    def _on_claimed(self, rows: list[tuple[list[Any], str, str]]) -> list[JobRow]:
        """Take each job with its ring and lane. It has used room, and has had its lane's turn."""
        claimed, with_new_turns = [], {}
        for row, ring, lane in rows:
            claimed.append(job := JobRow._make(row))
            self._claimed_suspects += job.suspect
            key = self._keys[str(job.limit_key)]
            if lane != (last_lanes := key.last_lanes or {}).get(ring, ""):
                key = key._replace(last_lanes=last_lanes | {ring: lane})
                with_new_turns[key.name] = key._asdict()
            self._keys[key.name] = key._replace(room=key.room - 1)
        if with_new_turns:
            self._db.query(writes.RECORD_TURNS, {"keys": dumps(list(with_new_turns.values()))})
        return claimed
