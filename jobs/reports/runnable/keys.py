"""How many candidates a limit key has in a queue, and how much room.

A key's room counts in full for each queue that has jobs of it. Any of those queues could use it,
and the others may have no worker.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from jobs.conf.values import LARGEST_COUNT
from jobs.reports.runnable.candidates import HAS_LIVE_WORKER, Candidates, Group
from jobs.reports.sql import fetch_all
from jobs.store.expiry import IS_NOT_EXPIRED
from jobs.store.limits.next_jobs import IS_OF_KEY, WAITS_FOR_ROOM
from jobs.store.limits.room import KEYS_WITH_NUMBERS, count_starts, is_job_of_key_in, room_sql
from jobs.store.task_pauses import IS_NOT_PAUSED

KEYS_CHECKED = 1000  # In one queue.
# The keys whose jobs are counted one by one share the first number, but each gets the second.
JOBS_COUNTED, FEWEST_COUNTED = 20_000, 25

# This hops along the index jobs_job_key_turns, with one lookup for each key and queue.
_GROUPS = f"""
    WITH RECURSIVE hop (limit_key, queue) AS (
        SELECT '', ''
        UNION ALL
        SELECT next.* FROM hop, LATERAL (
            SELECT limit_key, queue FROM jobs_job
            WHERE limit_key IS NOT NULL AND {WAITS_FOR_ROOM}
                AND (limit_key, queue) > (hop.limit_key, hop.queue)
            ORDER BY limit_key, queue LIMIT 1
        ) AS next
    )
    SELECT queue, limit_key FROM hop WHERE limit_key > '' LIMIT %(most)s + 1
"""

# The job of a dead worker gives up its place as soon as there is a leader to rescue it.
_RUNNING = f"""(
    SELECT count(*) FILTER (WHERE {HAS_LIVE_WORKER}) FROM jobs_job
    WHERE {is_job_of_key_in("running")}
)"""
_ROOM = f"""
    SELECT key.name, {room_sql(count_starts("span.longer_by"), _RUNNING)} FROM {KEYS_WITH_NUMBERS}
"""

_READY_JOBS = f"""
    SELECT key.queue, key.name, counted.*
    FROM unnest(%(queues)s::text[], %(keys)s::text[]) AS key (queue, name), LATERAL (
        SELECT count(*) FILTER (WHERE {IS_NOT_EXPIRED} AND {IS_NOT_PAUSED}), count(*) > %(most)s
        FROM (
            SELECT task, expires_at FROM jobs_job WHERE {IS_OF_KEY} AND queue = key.queue
            ORDER BY priority DESC LIMIT %(most)s + 1
        ) AS capped
    ) AS counted
"""


class Size(NamedTuple):
    """A group's candidates, as far as they were counted, and its key's room."""

    jobs: int
    may_have_more: bool
    room: int


def list_groups() -> tuple[list[Group], bool]:
    """The first groups that have ready jobs under a limit, and whether there are more."""
    rows = fetch_all(_GROUPS, {"most": KEYS_CHECKED})
    return [Group._make(row) for row in rows], len(rows) > KEYS_CHECKED


def choose(groups: Iterable[Group]) -> tuple[list[Group], dict[str, float]]:
    """The groups to measure, and for each queue the share of its keys that is among them."""
    chosen, limited = [], defaultdict(list)
    for group in groups:
        if group.limit_key:
            limited[group.queue].append(group)
        else:
            chosen.append(group)
    for of_queue in limited.values():
        chosen += sorted(of_queue)[:KEYS_CHECKED]  # Keys are hashes, so the first ones are typical.
    return chosen, {queue: min(KEYS_CHECKED / len(each), 1) for queue, each in limited.items()}


def measure(groups: Sequence[Group], seen: Candidates) -> dict[Group, Size]:
    """Leaves out the groups whose key has no room."""
    keys = list({group.limit_key for group in groups} - {None})
    rooms = dict(fetch_all(_ROOM, {"keys": keys})) if keys else {}
    with_room = {g: room for g in groups if (room := rooms.get(g.limit_key, LARGEST_COUNT)) > 0}
    long_queues = seen.long_queues
    counted = _count_ready_jobs([g for g in with_room if g.limit_key and g.queue in long_queues])
    sizes = {}
    for group, room in with_room.items():
        ready, may_have_more = counted.get(group, (0, False))
        sizes[group] = Size(
            max(ready, seen.ready[group]) + seen.overdue[group], may_have_more, room
        )
    return sizes


def _count_ready_jobs(groups: Sequence[Group]) -> dict[Group, tuple[int, bool]]:
    if not groups:
        return {}
    parameters = {
        "queues": [group.queue for group in groups],
        "keys": [group.limit_key for group in groups],
        "most": max(JOBS_COUNTED // len(groups), FEWEST_COUNTED),
    }
    rows = fetch_all(_READY_JOBS, parameters)
    return {Group(queue, key): (count, has_more) for queue, key, count, has_more in rows}
