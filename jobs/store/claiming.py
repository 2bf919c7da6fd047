"""The hot path: one statement that writes the outcomes at hand and claims jobs for the free slots.

To claim a job is to set it to `running` under this worker's name and a new random *claim token*.
Many workers claim at once without waiting for each other: each locks the first available rows that
no one else has locked (`SKIP LOCKED`), so no two can get the same job. The locks last only for this
statement. After it, the token is what proves that the job is this worker's; see `finishing`.

Finishing and claiming share a statement, so a busy worker makes one round trip and one commit for a
whole batch of jobs. The odd spellings in the SQL steer the planner; `jobs.store` explains them.
"""

import secrets
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from jobs.store import finishing
from jobs.store.connection import IS_NOT_BAD, Connection
from jobs.store.expiry import IS_NOT_EXPIRED
from jobs.store.finishing import WRITE_COMPLETIONS, WRITE_OUTCOMES, WRITTEN_OUTCOMES, WrittenOutcome
from jobs.store.payload import dumps
from jobs.store.queues import OPEN_QUEUES
from jobs.store.rows import JOB_ROW, JobRow, Outcome
from jobs.store.workers import IS_LIVE

# The order in which jobs start. The indexes jobs_job_available and jobs_job_key_order have it too.
START_ORDER = "priority DESC, run_at, id"

# A stale worker must not claim, because the rescuer would take its jobs away while they run.
WORKER_IS_LIVE = f"EXISTS (SELECT FROM jobs_worker WHERE id = %(worker)s AND {IS_LIVE})"

# The unique key is cleared, because a job that has started may miss a change that is made after
# that. A duplicate must therefore become a new job.
MARK_RUNNING = """
    UPDATE jobs_job AS job SET
        state = 'running', claim = %(claim)s, worker = %(worker)s, attempt = job.attempt + 1,
        started_at = coalesce(job.started_at, statement_timestamp()),
        attempted_at = statement_timestamp(), unique_key = NULL, progress = NULL
"""

# `{more}` is a gap for further conditions on the jobs.
CLAIM = f"""
    {OPEN_QUEUES},
    -- The jobs whose turn it is. Each queue offers its first jobs, which is a short walk along the
    -- index, and the best of those are taken. Rows that others have locked are skipped.
    candidate AS MATERIALIZED (
        SELECT offered.* FROM open_queue, LATERAL (
            SELECT id, priority, run_at, suspect, limit_key FROM jobs_job
            WHERE state = 'available' AND queue = open_queue.queue AND {IS_NOT_EXPIRED}
                AND (%(suspect_slots)s > 0 OR NOT suspect)
                AND (limit_key = ANY(%(skipped_keys)s::text[])) IS NOT TRUE {{more}}
            ORDER BY {START_ORDER} LIMIT %(slots)s
            FOR NO KEY UPDATE SKIP LOCKED
        ) AS offered
        WHERE {WORKER_IS_LIVE}
        ORDER BY {START_ORDER} LIMIT %(slots)s
    ),
    -- The candidates are claimed, with two exceptions. A job under a limit can only be claimed
    -- under its key's lock, which `limits` does next. And only so many suspects can be isolated.
    claimed AS (
        {MARK_RUNNING}
        FROM candidate
        WHERE job.id = ANY(ARRAY[candidate.id]) AND candidate.limit_key IS NULL AND (
            NOT candidate.suspect OR candidate.id = ANY(ARRAY(
                SELECT id FROM candidate WHERE suspect AND limit_key IS NULL LIMIT %(suspect_slots)s
            ))
        )
        RETURNING {JOB_ROW} AS job_row
    )
"""


def _claim_sql(*write_first: str, more: str = "") -> str:
    """The answer is one JSON value, because with one slot each further column shows in the rate."""
    return f"""
        WITH RECURSIVE {", ".join([*write_first, CLAIM.format(more=more)])}
        SELECT json_build_array(
            ({WRITTEN_OUTCOMES if write_first else "NULL"}),
            (SELECT json_agg(job_row) FROM claimed),
            (SELECT json_agg(limit_key) FROM candidate)
        )
    """


ONLY_CLAIM = _claim_sql()
COMPLETE_AND_CLAIM = _claim_sql(WRITE_COMPLETIONS)
FINISH_AND_CLAIM = _claim_sql(WRITE_OUTCOMES)
# This is a statement of its own, so that a healthy worker does not pay for its conditions.
_PAST_FAULTS = f"AND {IS_NOT_BAD} AND (%(with_limits)s OR limit_key IS NULL)"
CLAIM_PAST_FAULTS = _claim_sql(more=_PAST_FAULTS)

COULD_CLAIM = f"""
    WITH RECURSIVE {OPEN_QUEUES}
    SELECT FROM open_queue, LATERAL (
        SELECT FROM jobs_job
        WHERE state = 'available' AND queue = open_queue.queue AND {IS_NOT_EXPIRED} {_PAST_FAULTS}
        ORDER BY {START_ORDER} LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED
    ) AS offered
    LIMIT 1
"""

CLAIM_ONE = f"""
    {MARK_RUNNING}
    WHERE id = %(job)s::uuid AND claim IS NULL AND finished_at IS NULL AND NOT blocked
    RETURNING {JOB_ROW}
"""


class ClaimRequest(NamedTuple):
    """Which worker claims, and which jobs it can take."""

    worker: str
    queues: list[str] | None  # None stands for all queues.
    suspect_slots: int  # How many more suspects the worker can give a process of their own.

    def params(self) -> dict[str, Any]:
        """Return the parameters for one statement, with a new token that all its jobs share."""
        return {
            "worker": self.worker,
            "queues": self.queues,
            "suspect_slots": self.suspect_slots,
            "claim": _new_token(),
        }


class ClaimResult(NamedTuple):
    """What one statement wrote and claimed."""

    # An outcome that is not among these has either lost its claim or found its row locked.
    written: list[WrittenOutcome]
    claimed: list[JobRow]
    # One entry for each job whose turn it was, claimed or not: its limit key, or None. If there are
    # fewer entries than slots, the queues have run empty.
    candidate_keys: list[str | None]


def finish_and_claim(
    db: Connection,
    outcomes: Sequence[Outcome],
    request: ClaimRequest,
    slots: int,
    skipped_keys: Collection[str] = (),
) -> ClaimResult:
    """Write the outcomes, and claim up to `slots` jobs that are not under the `skipped_keys`."""
    params = request.params()
    params.update(slots=slots, skipped_keys=list(skipped_keys) or None)
    if not outcomes:
        statement = ONLY_CLAIM
    elif finishing.are_plain_completions(outcomes):
        statement, params["outcomes"] = COMPLETE_AND_CLAIM, dumps(outcomes)
    else:
        statement, params["outcomes"] = FINISH_AND_CLAIM, finishing.encode_outcomes(outcomes)
    written, claimed, keys = db.query(statement, params)[0][0]
    return ClaimResult(written or [], [JobRow._make(row) for row in claimed or ()], keys or [])


def claim_past_faults(
    db: Connection,
    request: ClaimRequest,
    slots: int,
    skipped_keys: Collection[str],
    bad_jobs: list[str],
    *,
    with_limits: bool,
) -> ClaimResult:
    """Claim like `finish_and_claim`, but pass over the `bad_jobs`, and perhaps all limited jobs."""
    params = request.params()
    params.update(slots=slots, skipped_keys=list(skipped_keys) or None)
    params.update(bad_jobs=bad_jobs, with_limits=with_limits)
    _, claimed, keys = db.query(CLAIM_PAST_FAULTS, params)[0][0]
    return ClaimResult([], [JobRow._make(row) for row in claimed or ()], keys or [])


def could_claim(
    db: Connection, queues: list[str] | None, bad_jobs: list[str], *, with_limits: bool
) -> bool:
    """Return whether `claim_past_faults` would find a job. Unlike a poll, it skips locked rows."""
    params = {"queues": queues, "bad_jobs": bad_jobs, "with_limits": with_limits}
    return bool(db.query(COULD_CLAIM, params))


def claim_one(db: Connection, job_id: str, worker: str) -> JobRow | None:
    """Claim this very job for a test, whatever its turn, its time or its limits."""
    rows = db.query(CLAIM_ONE, {"job": job_id, "worker": worker, "claim": _new_token()})
    return JobRow._make(rows[0][0]) if rows else None


def _new_token() -> int:
    # psycopg sends an integer as the smallest type that holds it, and prepares the statement once
    # for each type. With the top bit set, a token is always a bigint.
    return secrets.randbits(62) | 1 << 62
