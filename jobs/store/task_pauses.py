"""Pausing one task.

It is the claims that keep the promise: they pass over the jobs of a paused task from the moment
that the pause commits. The leader then moves those jobs to `waiting` and marks them as `paused`, so
that no claim has to step over them. It brings back every marked job whose task has no pause. The
caller thus changes only one row, however many jobs there are.
"""

from collections.abc import Iterator, Sequence
from uuid import UUID

from jobs.store import notify
from jobs.store.connection import BATCH, IS_NOT_BAD, Connection
from jobs.store.limits import holds
from jobs.store.payload import dumps

# The condition is always true. It lets the planner use an index, as a worker's statements must.
PAUSED_PATHS = "ARRAY(SELECT jsonb_array_elements_text(paths) FROM jobs_taskpause WHERE task > '')"
IS_NOT_PAUSED = f"task <> ALL({PAUSED_PATHS})"

_IS_MARKED = "paused AND state = 'waiting'"  # This matches the index jobs_job_paused.

# The paths that marked jobs carry although they are not paused. It takes one lookup for each task.
RESUMED_PATHS = f"""
    WITH RECURSIVE marked (path) AS (
        SELECT ''
        UNION ALL
        SELECT (SELECT task FROM jobs_job WHERE {_IS_MARKED} AND task > path ORDER BY task LIMIT 1)
        FROM marked WHERE path IS NOT NULL
    )
    SELECT path FROM marked WHERE path > '' AND path <> ALL({PAUSED_PATHS})
"""

JOBS_TO_RESUME = f"""
    SELECT ARRAY(
        SELECT id::text FROM ({RESUMED_PATHS}) AS resumed, LATERAL (
            SELECT id FROM jobs_job WHERE {_IS_MARKED} AND task = path AND {IS_NOT_BAD}
            ORDER BY task LIMIT {BATCH} FOR NO KEY UPDATE SKIP LOCKED
        ) AS job
        LIMIT {BATCH}
    )
"""

# No index knows the task of a job that is ready, since every job would pay for it. So the leader
# reads those jobs a stretch at a time: a queue's available ones from its front, then waiting ones.
STRETCH = 10 * BATCH
_PAUSED_AND_LAST = f"""
    SELECT
        ARRAY(SELECT id::text FROM stretch WHERE NOT is_marked AND NOT {IS_NOT_PAUSED}),
        (SELECT position FROM stretch OFFSET {STRETCH - 1})
"""
AVAILABLE_STRETCH = f"""
    WITH stretch AS MATERIALIZED (
        SELECT id, task, false AS is_marked, json_build_array(run_at, id) AS position FROM jobs_job
        WHERE state = 'available' AND queue = %(queue)s AND priority = %(priority)s::int
            AND (run_at, id) > (%(first)s::text::timestamptz, %(second)s::uuid)
        ORDER BY run_at, id LIMIT {STRETCH}
    )
    {_PAUSED_AND_LAST}
"""
WAITING_STRETCH = f"""
    WITH stretch AS MATERIALIZED (
        SELECT id, task, blocked OR paused AS is_marked, json_build_array(queue, id) AS position
        FROM jobs_job
        WHERE state = 'waiting' AND (queue, id) > (%(first)s::text, %(second)s::uuid)
        ORDER BY queue, id LIMIT {STRETCH}
    )
    {_PAUSED_AND_LAST}
"""
# Each queue and priority that has available jobs, found by hopping along their index.
GROUPS = """
    WITH RECURSIVE hop (queue, priority) AS (
        SELECT '', 0::smallint
        UNION ALL
        SELECT next.* FROM hop, LATERAL (
            (
                SELECT queue, priority FROM jobs_job
                WHERE state = 'available' AND queue = hop.queue AND priority < hop.priority
                ORDER BY priority DESC LIMIT 1
            )
            UNION ALL
            (
                SELECT queue, priority FROM jobs_job WHERE state = 'available' AND queue > hop.queue
                ORDER BY queue, priority DESC LIMIT 1
            )
            LIMIT 1
        ) AS next
    )
    SELECT * FROM hop WHERE queue > ''
"""

MARK = f"""
    UPDATE jobs_job SET state = 'waiting', paused = true WHERE id = ANY(ARRAY(
        SELECT id FROM jobs_job
        WHERE id = ANY(%(ids)s::uuid[]) AND state IN ((SELECT 'available'), (SELECT 'waiting'))
            AND NOT (SELECT blocked) AND NOT {IS_NOT_PAUSED}
        FOR NO KEY UPDATE SKIP LOCKED
    ))
    RETURNING limit_key
"""

UNMARK = """
    UPDATE jobs_job SET state = 'available', paused = false WHERE id = ANY(ARRAY(
        SELECT id FROM jobs_job
        WHERE id = ANY(%(ids)s::uuid[]) AND state = (SELECT 'waiting') AND (SELECT paused)
        FOR NO KEY UPDATE SKIP LOCKED
    ))
    RETURNING id
"""


def pause(db: Connection, paths: Sequence[str], by: str) -> None:
    """Take every name of the task, with the present one last."""
    db.query(
        """
        INSERT INTO jobs_taskpause (task, paths, paused_by, paused_at)
        VALUES (%(task)s, %(paths)s::jsonb, %(by)s, statement_timestamp()) ON CONFLICT DO NOTHING
        """,
        {"task": paths[-1], "paths": dumps(paths), "by": by},
    )


def resume(db: Connection, paths: Sequence[str]) -> bool:
    """Return whether the task was paused, under any of its names."""
    sql = "DELETE FROM jobs_taskpause WHERE paths ?| %(paths)s::text[] RETURNING task"
    return bool(db.query(sql, {"paths": list(paths)}))


def paused_paths(db: Connection) -> set[str]:
    return set(db.query(f"SELECT {PAUSED_PATHS}")[0][0])


def extend_to(db: Connection, paths: Sequence[str]) -> None:
    """Let a pause that was made before a task was renamed cover all of its names."""
    db.query(
        """
        UPDATE jobs_taskpause SET paths = (paths - %(paths)s::text[]) || to_jsonb(%(paths)s::text[])
        WHERE task = ANY(ARRAY(
            SELECT task FROM jobs_taskpause WHERE task > '' AND paths ?| %(paths)s::text[]
            FOR UPDATE SKIP LOCKED
        ))
        """,
        {"paths": list(paths)},
    )


def jobs_to_mark(db: Connection) -> Iterator[list[str]]:
    """Yield the ids of the paused tasks' jobs that are ready, stretch by stretch."""
    for queue, priority in db.query(GROUPS):
        group = {"queue": queue, "priority": priority}
        yield from _stretches(db, AVAILABLE_STRETCH, group, "-infinity")
    yield from _stretches(db, WAITING_STRETCH, {}, "")


def _stretches(
    db: Connection, statement: str, params: dict[str, object], lowest: str
) -> Iterator[list[str]]:
    position = [lowest, str(UUID(int=0))]
    while position:
        after = {"first": position[0], "second": position[1]}
        [(ids, position)] = db.query(statement, params | after)
        yield ids


def mark(db: Connection, ids: list[str]) -> int:
    with db.atomic():
        keys = [key for (key,) in db.query(MARK, {"ids": ids})]
        # The room that one of these jobs was given goes to the other tasks that share its limit.
        holds.ask_for_rebalance(db, keys)
    return len(keys)


def jobs_to_resume(db: Connection, bad_jobs: list[str]) -> list[str]:
    return list(db.query(JOBS_TO_RESUME, {"bad_jobs": bad_jobs})[0][0])


def unmark(db: Connection, ids: list[str]) -> int:
    if resumed := len(db.query(UNMARK, {"ids": ids})):
        notify.something_changed(db)
    return resumed
