"""What must be true of the jobs that a claim chose. Many choices are right, so none is foretold."""

from collections import Counter, defaultdict
from typing import NamedTuple

MOST_SLOTS = 5


class Ring(NamedTuple):
    """Where keys take turns: at a limit's room over all workers, or else at one worker's slots."""

    worker: str | None
    limit: str | None
    queue: str
    priority: int


class Order:
    """Owns the record of who has had turns while others waited."""

    def __init__(self):
        # For each ring and each key that waits in it, the starts of other keys since its own last.
        self._passed_by = defaultdict(dict)
        # For each ring, how many more starts went to keys than to the keyless jobs that waited.
        self._owed_to_keyless = Counter()

    def check(self, worker, started, left, ready):
        """`left` could start before the claim and still can. `ready` may lack room."""
        for job in started:
            for other in left:
                assert other.priority <= job.priority, "a higher priority goes first"
            for other in ready:
                if _line(other) == _line(job):
                    assert other.place >= job.place, "a key's jobs start oldest first"
        if not any(job.tenant or job.limit for job in [*started, *ready]):
            for job in started:
                for other in left:
                    if other.priority == job.priority:
                        assert other.place >= job.place, "the oldest head of any queue goes first"

        rings = {_ring(worker, job) for job in started} | self._passed_by.keys()
        for ring in [ring for ring in rings if ring.worker in (worker, None)]:
            had_turns = Counter(job.tenant for job in started if _ring(worker, job) == ring)
            waiting = {job.tenant for job in ready if _ring(worker, job) == ring}
            if not ring.limit:
                self._check_keyless(ring, had_turns, None in waiting)
                # A limit hands out its room in turns of its own, whichever key won the slot.
                waiting -= {None, *(job.tenant for job in ready + started if job.limit)}
            self._check_turns(ring, had_turns, waiting)

    def _check_keyless(self, ring, had_turns, still_wait):
        owed = self._owed_to_keyless[ring] + had_turns.total() - 2 * had_turns[None]
        self._owed_to_keyless[ring] = max(owed, 0) if still_wait else 0
        assert self._owed_to_keyless[ring] <= 1, "jobs without a key get half of the turns"

    def _check_turns(self, ring, had_turns, waiting):
        before = self._passed_by[ring]
        self._passed_by[ring] = {
            key: before.get(key, Counter()) + had_turns for key in waiting - had_turns.keys()
        }
        for starts in self._passed_by[ring].values():
            for key, count in starts.items():
                if key or ring.limit:
                    assert count == 1, "no key has a second turn while another waits for one"
                else:  # A worker may fill its slots once before it notices the keys.
                    assert count <= starts.total() - count + MOST_SLOTS, "no key is starved"


def _line(job):
    return job.queue, job.priority, job.tenant, job.limit


def _ring(worker, job):
    return Ring(None if job.limit else worker, job.limit, job.queue, job.priority)
