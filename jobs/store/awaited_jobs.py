"""The jobs that another job waits for with `wait_for_jobs`.

The wait is a set of dependencies, as for `after`, and `workflows` ends it. Each has `always`, since
the waiting job resumes however they end, and names the step that it belongs to. An awaited job is a
*child* if the wait has enqueued it and no one else can have a stake in it.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple, NotRequired, TypedDict

from jobs.store.connection import Connection
from jobs.store.payload import dumps
from jobs.store.states import FINISHED


class EndedJob(NamedTuple):
    """What is recorded of an awaited job: all that may change if it is retried afterwards."""

    task: str
    state: str
    attempt: int
    finished_at: float
    result: str | None
    error_type: str | None
    error_message: str | None


class AwaitedJobs(TypedDict):
    """The value of a wait's row in `jobs_step`."""

    ids: list[str]  # In the order in which they were given.
    upstream_ids: list[str]  # Those of the prepared jobs that only `after` has named.
    # These two are added when the wait is over.
    ended: NotRequired[list[EndedJob]]  # One for each of `ids`.
    size: NotRequired[int]  # The bytes of their results, which count toward the job's limit.


ADD = """
    INSERT INTO jobs_dependency (job_id, upstream_id, always, step_id, is_child, must_complete)
    SELECT %(job)s::uuid, key::uuid, true, %(step)s, value::bool, %(must_complete)s
    FROM json_each_text(%(awaited)s::json)
"""

# It goes from the job to those that wait for it, since they are usually far fewer than it awaits.
WAITS_FOR_ITSELF = """
    WITH RECURSIVE waiter (id) AS (
        SELECT job_id FROM jobs_dependency WHERE upstream_id = %(job)s::uuid AND NOT (SELECT met)
        UNION
        SELECT job_id FROM waiter, LATERAL (
            SELECT job_id FROM jobs_dependency
            WHERE upstream_id = waiter.id AND NOT (SELECT met)
                AND (SELECT finished_at IS NULL FROM jobs_job WHERE id = waiter.id)
            OFFSET 0
        ) AS next
    )
    SELECT FROM waiter WHERE id = %(job)s::uuid LIMIT 1
"""

# An awaited job may have been retried after its dependency was marked, or have finished before
# that dependency was added.
UPDATE_DEPENDENCIES = """
    UPDATE jobs_dependency SET met = NOT met
    WHERE job_id = %(job)s::uuid AND step_id = %(step)s
        AND met = ((SELECT finished_at IS NULL FROM jobs_job WHERE id = upstream_id) IS TRUE)
"""

SIZE_OF_RESULTS = """
    SELECT CASE WHEN count(*) = count(finished_at) THEN coalesce(sum(octet_length(result)), 0) END
    FROM jobs_job WHERE id = ANY(%(ids)s::uuid[])
"""

# The cleaner keeps an awaited job. One that is gone all the same counts as cancelled.
READ_ENDINGS = """
    SELECT
        coalesce(task, 'unknown'), coalesce(state, 'cancelled'), coalesce(attempt, 0),
        date_part('epoch', coalesce(finished_at, statement_timestamp())), result,
        CASE WHEN state <> 'completed' THEN error_type END,
        CASE WHEN state <> 'completed' THEN error_message END
    FROM unnest(%(ids)s::uuid[]) WITH ORDINALITY AS given (id, number)
        LEFT JOIN LATERAL (SELECT * FROM jobs_job WHERE id = given.id OFFSET 0) AS job ON true
    ORDER BY number
"""

CHILDREN = """
    SELECT upstream_id::text FROM jobs_dependency WHERE job_id = ANY(%(ids)s::uuid[]) AND is_child
"""

TO_RETRY = """
    WITH awaited AS MATERIALIZED (
        SELECT dependency.*, upstream.* FROM jobs_dependency AS dependency, LATERAL (
            SELECT state, cancel_requested FROM jobs_job WHERE id = upstream_id OFFSET 0
        ) AS upstream
        WHERE job_id = ANY(%(ids)s::uuid[]) AND step_id IS NOT NULL
            AND (SELECT finished_at IS NULL FROM jobs_step WHERE id = step_id)
    ),
    -- A child that is still stopping cannot be retried yet. Its parent does that when it resumes.
    put_off AS (
        UPDATE jobs_dependency SET owes_retry = true WHERE id = ANY(ARRAY(
            SELECT id FROM awaited WHERE is_child AND state = 'running' AND cancel_requested
        ))
    )
    -- These keep a wait from being over, or were cancelled along with the job that waits for them.
    SELECT upstream_id::text FROM awaited
    WHERE must_complete AND state IN ('failed', 'cancelled') OR is_child AND state = 'cancelled'
"""

TAKE_OWED_RETRIES = """
    UPDATE jobs_dependency SET owes_retry = false
    WHERE job_id = %(job)s::uuid AND owes_retry
        AND (SELECT finished_at IS NOT NULL FROM jobs_job WHERE id = upstream_id)
    RETURNING upstream_id::text
"""


def add(
    db: Connection, job_id: str, step_id: int, awaited: Mapping[str, bool], *, must_complete: bool
) -> None:
    """Take, for the id of each awaited job, whether it is a child."""
    params = {"job": job_id, "step": step_id, "must_complete": must_complete}
    db.query(ADD, params | {"awaited": dumps(awaited)})


def waits_for_itself(db: Connection, job_id: str) -> bool:
    return bool(db.query(WAITS_FOR_ITSELF, {"job": job_id}))


def update_dependencies(db: Connection, job_id: str, step_id: int) -> None:
    """Mark as met just those of the wait's dependencies whose job has finished."""
    db.query(UPDATE_DEPENDENCIES, {"job": job_id, "step": step_id})


def size_of_results(db: Connection, ids: list[str]) -> int | None:
    """Return how many bytes `read_endings` would bring, or None unless all jobs have finished."""
    size: int | None = db.query(SIZE_OF_RESULTS, {"ids": ids})[0][0]
    return size


def read_endings(db: Connection, ids: list[str]) -> list[EndedJob] | None:
    """Return one for each id, or None unless all jobs have finished."""
    jobs = [EndedJob._make(row) for row in db.query(READ_ENDINGS, {"ids": ids})]
    return jobs if all(job.state in FINISHED for job in jobs) else None


def children(db: Connection, job_ids: Collection[str]) -> list[str]:
    return [id for (id,) in db.query(CHILDREN, {"ids": list(job_ids)})] if job_ids else []


def to_retry_with(db: Connection, job_ids: Collection[str]) -> list[str]:
    return [id for (id,) in db.query(TO_RETRY, {"ids": list(job_ids)})] if job_ids else []


def take_owed_retries(db: Connection, job_id: str) -> list[str]:
    """Return the children that have stopped since their parent's retry, to be retried now."""
    return [id for (id,) in db.query(TAKE_OWED_RETRIES, {"job": job_id})]
