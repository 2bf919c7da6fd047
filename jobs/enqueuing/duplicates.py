"""The pipeline's step that inserts the jobs, except those for which an existing job can stand.

Usually the existing job with a new job's unique key stands for it, and one statement does it all.
If `Prospects` refuses the existing job, the new one is inserted after all. It takes over the key,
so that further duplicates find the job that is going to run.
"""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import NamedTuple

from jobs.enqueuing.new_job import NewJob
from jobs.enqueuing.prospects import Prospects
from jobs.store import existing_jobs, inserting, keys, schedules
from jobs.store.connection import Connection
from jobs.store.rows import NewRow


class Stored(NamedTuple):
    """What became of the new jobs."""

    at: float  # The database's time.
    duplicates: dict[str, str]  # For each duplicate's id, the id of the job that stands for it.


def store_unless_duplicate(db: Connection, jobs: Sequence[NewJob], rows: list[NewRow]) -> Stored:
    """Take the jobs, each after its upstream jobs, and a row for each. Store all or none."""
    if not any("unique_key" in row for row in rows):
        return Stored(inserting.insert(db, rows).at, {})
    if jobs[0].is_tick:
        return _store_ticks(db, jobs, rows)

    batch = _Batch(db, jobs)
    with db.atomic() if len(rows) > 1 else nullcontext():
        at, refused = batch.insert(rows)
        if refused:
            keys.give_up_unique_keys(db, set(refused.values()))
            at, refused = batch.insert([row for row in rows if row["id"] in refused])
        # The job that has just taken the key cannot stand for these either. They go without a key,
        # because jobs that all wait for different jobs would otherwise take a round each.
        if refused:
            inserting.insert(db, [_without_key(row) for row in rows if row["id"] in refused])
    return Stored(at, batch.duplicates)


class _Batch:
    """The jobs of one enqueue, and which of them have turned out to be duplicates."""

    def __init__(self, db: Connection, jobs: Sequence[NewJob]) -> None:
        self.duplicates: dict[str, str] = {}
        self._db, self._jobs = db, {job.id: job for job in jobs}

    def insert(self, rows: list[NewRow]) -> tuple[float, dict[str, str]]:
        """Return the time, and for each row that is left over, the job that was refused for it."""
        at, by_key = inserting.insert(self._db, rows)
        pairs = [
            (existing, self._jobs[row["id"]])
            for row in rows
            if (existing := by_key.get(row.get("unique_key", ""))) and existing.id != row["id"]
        ]
        prospects, refused = Prospects(self._db, pairs, self._jobs), {}
        for existing, job in pairs:
            if prospects.can_stand_for(existing, job, self.duplicates):
                self.duplicates[job.id] = existing.id
            else:
                refused[job.id] = existing.id
        return at, refused


def _store_ticks(db: Connection, ticks: Sequence[NewJob], rows: list[NewRow]) -> Stored:
    """The leader must not wait for a caller's transaction, so a tick locks no existing job.

    It has no need to, as it brings no writes that the job would have to see. It also takes no key
    from a job, or each tick would part one that was enqueued for tomorrow from its duplicates.
    """
    key_of = {row["id"]: row["unique_key"] for row in rows if "unique_key" in row}
    by_key = existing_jobs.find(db, set(key_of.values()))
    pairs = [(found, tick) for tick in ticks if (found := by_key.get(key_of.get(tick.id, "")))]
    prospects = Prospects(db, pairs, {})
    duplicates = {tick.id: job.id for job, tick in pairs if prospects.can_stand_for(job, tick, {})}

    first_of_key: dict[str, str] = {}  # Two schedules may make the same call at the same time.
    for id, key in key_of.items():
        if id not in duplicates and first_of_key.setdefault(key, id) != id:
            duplicates[id] = first_of_key[key]
    if not (new := [_without_key(row) for row in rows if row["id"] not in duplicates]):
        return Stored(schedules.now(db).timestamp(), duplicates)
    at = inserting.insert(db, new).at
    keys.take_unique_keys_if_free(db, {k: id for k, id in first_of_key.items() if k not in by_key})
    return Stored(at, duplicates)


def _without_key(row: NewRow) -> NewRow:
    return {column: value for column, value in row.items() if column != "unique_key"}
