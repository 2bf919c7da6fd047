"""A worker's poll: one statement, once a second, that asks all that the worker needs to know."""

from typing import NamedTuple

from jobs.store import reminders
from jobs.store.claiming import START_ORDER, WORKER_IS_LIVE
from jobs.store.connection import Connection
from jobs.store.expiry import MAY_EXPIRE
from jobs.store.queues import OPEN_QUEUES
from jobs.store.stored_schedules import SECONDS_UNTIL_NEXT_CHECK
from jobs.store.task_pauses import PAUSED_PATHS, RESUMED_PATHS
from jobs.store.turns import LANE, WAITS_FOR_TURN
from jobs.store.workers import IS_LIVE, LEADER, WorkerIdentity


class WorkerPoll(NamedTuple):
    """The answers to one poll, in the order of the statement's columns."""

    now: float
    leader: str | None
    is_live: bool
    has_available_jobs: bool
    has_jobs_with_keys: bool
    # The id, the claim token, whether it was cancelled, and whether it is a suspect.
    running_jobs: list[tuple[str, int, bool, bool]] | None
    next_due_in: float | None
    has_abandoned_jobs: bool
    run_requested: bool
    next_stored_schedule_in: float | None
    paused_paths: list[str]
    has_jobs_to_resume: bool
    next_reminder_in: float | None


POLL = f"""
    WITH RECURSIVE {OPEN_QUEUES}
    SELECT
        date_part('epoch', statement_timestamp()),
        ({LEADER}),
        {WORKER_IS_LIVE},
        -- Whether there is a job for this worker. Each queue is read from its back, away from the
        -- dead index entries at its front.
        EXISTS (
            SELECT FROM open_queue, LATERAL (
                SELECT FROM jobs_job WHERE state = 'available' AND queue = open_queue.queue
                ORDER BY priority, run_at DESC LIMIT 1
            ) AS available
        ),
        -- Whether jobs with keys wait for their turn. A plain claim sees none behind a backlog.
        EXISTS (
            SELECT FROM open_queue, LATERAL (
                SELECT FROM jobs_job
                WHERE {WAITS_FOR_TURN} AND queue = open_queue.queue AND {LANE} > ''
                    AND priority = (
                        SELECT priority FROM jobs_job
                        WHERE state = 'available' AND queue = open_queue.queue
                        ORDER BY {START_ORDER} LIMIT 1
                    )
                ORDER BY {LANE} DESC LIMIT 1
            ) AS with_key
        ),
        -- The jobs that the database believes this worker to be running.
        (
            SELECT json_agg(json_build_array(id, claim, cancel_requested, suspect))
            FROM jobs_job WHERE state = 'running' AND worker = %(worker)s
        ),
        -- The seconds until the scheduler is needed: when a job's time comes or runs out, when a
        -- hold ends or, if any job waits for its limit, when a start stops counting toward a rate.
        date_part('epoch', least(
            (SELECT expires_at FROM jobs_hold ORDER BY expires_at LIMIT 1),
            (SELECT expires_at FROM jobs_job WHERE {MAY_EXPIRE} ORDER BY expires_at LIMIT 1),
            (
                SELECT run_at FROM jobs_job WHERE state IN ('scheduled', 'retryable')
                ORDER BY run_at LIMIT 1
            ),
            (
                SELECT expires_at FROM jobs_start WHERE EXISTS (
                    SELECT FROM jobs_job WHERE state = (SELECT 'waiting')
                        AND limit_key IS NOT NULL AND NOT blocked AND finished_at IS NULL
                )
                ORDER BY expires_at LIMIT 1
            )
        ) - statement_timestamp()),
        -- Whether a stale worker has a running job, so that the rescuer is needed.
        EXISTS (
            SELECT FROM jobs_worker AS stale, LATERAL (
                SELECT FROM jobs_job WHERE state = 'running' AND worker = stale.id LIMIT 1
            ) AS abandoned
            WHERE NOT ({IS_LIVE})
        ),
        -- Whether an operator has pressed "Run now" on a schedule.
        EXISTS (SELECT FROM jobs_schedule WHERE run_requested),
        {SECONDS_UNTIL_NEXT_CHECK},
        {PAUSED_PATHS},
        EXISTS ({RESUMED_PATHS}),
        date_part('epoch', {reminders.NEXT_DUE_AT} - statement_timestamp())
"""


def poll_for_leader(db: Connection) -> WorkerPoll:
    """Stand in for a poll that has failed. Ask only who leads, and suppose that jobs are due."""
    [(now, leader)] = db.query(f"SELECT date_part('epoch', statement_timestamp()), ({LEADER})")
    return WorkerPoll(
        now,
        leader,
        is_live=True,
        has_available_jobs=True,
        has_jobs_with_keys=True,
        running_jobs=None,
        next_due_in=0.0,
        has_abandoned_jobs=False,
        run_requested=False,
        next_stored_schedule_in=0.0,
        paused_paths=[],
        has_jobs_to_resume=True,
        next_reminder_in=0.0,
    )


def poll(db: Connection, worker: WorkerIdentity) -> WorkerPoll:
    return WorkerPoll._make(db.query(POLL, {"worker": worker.id, "queues": worker.queues})[0])
