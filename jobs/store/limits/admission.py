"""The transaction in which a worker locks limit keys, claims their jobs and rebalances them."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from jobs.store import notify
from jobs.store.claiming import MARK_RUNNING, WORKER_IS_LIVE, ClaimRequest
from jobs.store.connection import BATCH, IS_NOT_BAD, Connection
from jobs.store.limits.next_jobs import next_jobs_in_each_queue
from jobs.store.limits.room import KeyState, is_job_of_key_in, read_keys
from jobs.store.payload import dumps
from jobs.store.rows import JOB_ROW, JobRow

# A task's code begins a moment after its claim, and that moment varies. A start counts for this
# much longer than the rate's span, so that the limit also holds by the tasks' own clocks.
START_MARGIN = "interval '50 milliseconds'"

KEYS_AT_ONCE = 200
MOST_RETURNED_AT_ONCE = 100  # Of one key's jobs in one queue, from `waiting` to `available`.

# This returns the keys that we have locked, and leaves out the busy ones.
LOCK_KEYS = """
    SELECT name FROM unnest(%(keys)s::text[]) AS name
    WHERE pg_try_advisory_xact_lock(hashtextextended('jobs limit ' || name, 0))
"""

_SKIP_BUSY_JOBS = "FOR NO KEY UPDATE SKIP LOCKED"
_GIVEN_KEYS = """
    json_to_recordset(%(keys)s::json)
        AS key (name text, wanted int, rate_seconds int, last_lanes jsonb)
"""
_IS_OPEN_QUEUE = """
    (queue = ANY(%(queues)s::text[])) IS NOT FALSE
    AND (SELECT true FROM jobs_pause WHERE queue = front.queue) IS NULL
"""


def _claim_sql(locking: str) -> str:
    return f"""
        -- Each key's next jobs that this worker can take. They need not be the jobs that won the
        -- slots in the queue, since the job whose turn it is may be `waiting`.
        WITH next_job AS MATERIALIZED (
            SELECT key.name, key.rate_seconds, best.*, row_number() OVER () AS turn
            FROM {_GIVEN_KEYS}, LATERAL (
                SELECT id, suspect, ring, lane FROM (
                    SELECT *, max(priority) OVER () AS highest_priority,
                        -- Between queues, age decides. No job counts as older than one before it.
                        max(run_at) OVER (PARTITION BY ring ORDER BY place) AS age
                    FROM (
                        {next_jobs_in_each_queue(locking=locking, is_open_queue=_IS_OPEN_QUEUE)}
                    ) AS offered
                ) AS ranked
                WHERE priority = highest_priority ORDER BY age, place, id LIMIT key.wanted
            ) AS best
            WHERE {WORKER_IS_LIVE}
        ),
        -- We try to lock each one: `our_id` is the job's id if that worked, and NULL if it is busy.
        allowed AS MATERIALIZED (
            SELECT *, (
                SELECT id FROM jobs_job
                WHERE id = next_job.id AND claim IS NULL AND finished_at IS NULL
                    AND limit_key = (SELECT next_job.name) AND NOT (SELECT paused)
                    AND state IN ((SELECT 'available'), (SELECT 'waiting'))
                {_SKIP_BUSY_JOBS}
            ) AS our_id
            FROM next_job
        ),
        -- They are claimed, but no more suspects among them than the worker can isolate.
        claimed AS (
            {MARK_RUNNING}
            FROM allowed WHERE job.id = ANY(ARRAY[allowed.our_id]) AND (
                NOT allowed.suspect OR allowed.our_id = ANY(ARRAY(
                    SELECT our_id FROM allowed WHERE suspect AND our_id IS NOT NULL
                    LIMIT %(suspect_slots)s
                ))
            )
            RETURNING name, allowed.rate_seconds, turn, ring, lane, {JOB_ROW} AS job_row
        ),
        -- A start under a rate is recorded, with the time at which it stops counting.
        counted AS (
            INSERT INTO jobs_start (limit_key, expires_at)
            SELECT name, statement_timestamp() + rate_seconds * interval '1 second' + {START_MARGIN}
            FROM claimed WHERE rate_seconds IS NOT NULL
        )
        SELECT
            (SELECT json_agg(json_build_array(job_row, ring, lane) ORDER BY turn) FROM claimed),
            (SELECT json_object_agg(id, name) FROM allowed WHERE our_id IS NULL)
    """


# In the first, a busy job keeps its place. In the second, it loses it to the next.
CLAIM_IN_ORDER = _claim_sql("")
CLAIM_PAST_BUSY_JOBS = _claim_sql(_SKIP_BUSY_JOBS)

RECORD_TURNS = f"""
    UPDATE jobs_limitkey SET last_lanes = key.last_lanes
    FROM {_GIVEN_KEYS} WHERE limit_key = ANY(ARRAY[key.name])
"""

MOVE_TO_WAITING = f"""
    WITH moved AS (
        UPDATE jobs_job SET state = 'waiting' WHERE id = ANY(ARRAY(
            SELECT id FROM unnest(%(keys)s::text[]) AS key (name), LATERAL (
                SELECT id FROM jobs_job WHERE {is_job_of_key_in("available")} AND {IS_NOT_BAD}
                LIMIT {BATCH} {_SKIP_BUSY_JOBS}
            ) AS over_limit
            LIMIT {BATCH}
        ))
        RETURNING id
    )
    SELECT count(*) FROM moved
"""

# If a key has room for 3, its next 3 jobs should be available. That goes for each of its queues,
# because we cannot know which of them will be served, or resumed. The room itself goes to whichever
# jobs are claimed first.
MOVE_TO_AVAILABLE = f"""
    WITH next_job AS MATERIALIZED (
        SELECT offered.* FROM {_GIVEN_KEYS},
            LATERAL ({next_jobs_in_each_queue(locking=_SKIP_BUSY_JOBS)}) AS offered
    ),
    moved AS (
        UPDATE jobs_job SET state = 'available'
        WHERE id = ANY(ARRAY(SELECT id FROM next_job WHERE state = 'waiting'))
    )
    SELECT count(*) FILTER (WHERE state = 'waiting'), bool_or(suspect) FROM next_job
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
    """
    with db.atomic():
        our_keys = {key for (key,) in db.query(LOCK_KEYS, {"keys": list(slots_by_key)})}
        busy_keys = slots_by_key.keys() - our_keys
        keys = _LockedKeys(db, read_keys(db, our_keys) if our_keys else [], bad_jobs)
        claimed: list[JobRow] = []
        busy_jobs: dict[str, str] = {}
        if request:
            claimed, busy_jobs = keys.claim(CLAIM_IN_ORDER, slots_by_key, request)
            unused_slots = Counter(key for id, key in busy_jobs.items() if id in long_busy_jobs)
            suspects = sum(job.suspect for job in claimed)
            request = request._replace(suspect_slots=request.suspect_slots - suspects)
            claimed += keys.claim(CLAIM_PAST_BUSY_JOBS, unused_slots, request)[0]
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

    def claim(
        self, statement: str, slots_by_key: Mapping[str, int], request: ClaimRequest
    ) -> tuple[list[JobRow], dict[str, str]]:
        """Return the jobs that were claimed, and by id the keys of those that were busy."""
        wanted = {
            key.name: most
            for key in self._keys.values()
            if (most := min(key.room, slots_by_key.get(key.name, 0))) > 0
        }
        if not wanted:
            return [], {}
        [(rows, busy_jobs)] = self._db.query(statement, self._params(wanted) | request.params())
        claimed, with_new_turns = [], set()
        for row, ring, lane in rows or ():
            claimed.append(job := JobRow._make(row))
            key = self._keys[str(job.limit_key)]
            if lane != (last_lanes := key.last_lanes or {}).get(ring, ""):
                key = key._replace(last_lanes=last_lanes | {ring: lane})
                with_new_turns.add(key.name)
            self._keys[key.name] = key._replace(room=key.room - 1)
        if with_new_turns:
            self._db.query(RECORD_TURNS, self._params(dict.fromkeys(with_new_turns, 0)))
        return claimed, busy_jobs or {}

    def move_to_waiting(self) -> tuple[int, set[str]]:
        """Move a batch of the full keys' jobs. Return how many, and the keys that may have more."""
        full = [key.name for key in self._keys.values() if key.room <= 0 and key.has_available_jobs]
        if not full:
            return 0, set()
        [(moved,)] = self._db.query(MOVE_TO_WAITING, {"keys": full, "bad_jobs": self._bad_jobs})
        # No job's finish will free a job that waits for a rate, so the leader must set a timer.
        if moved and any(self._keys[name].rate_seconds for name in full):
            notify.something_changed(self._db)
        return moved, set(full if moved == BATCH else ())

    def move_to_available(self) -> int:
        wanted = {
            key.name: min(key.room, MOST_RETURNED_AT_ONCE)
            for key in self._keys.values()
            if key.room > 0 and key.has_waiting_jobs
        }
        if not wanted:
            return 0
        params = self._params(wanted)
        [(moved, has_suspect)] = self._db.query(MOVE_TO_AVAILABLE, params | {"suspect_slots": 1})
        if has_suspect:  # It may have to wait for a process, so the jobs behind it are offered too.
            moved += self._db.query(MOVE_TO_AVAILABLE, params | {"suspect_slots": 0})[0][0]
        if moved:
            notify.something_changed(self._db)
        return int(moved)

    def _params(self, wanted: Mapping[str, int]) -> dict[str, object]:
        keys = [self._keys[name]._asdict() | {"wanted": most} for name, most in wanted.items()]
        return {"keys": dumps(keys), "bad_jobs": self._bad_jobs}
