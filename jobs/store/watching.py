"""The statements of `join`."""

from collections.abc import Collection

from jobs.store.connection import Connection

# A row that we can see although its writer has not committed must be our own. The row names its
# writer by the low 32 bits of an id, and a savepoint's id is a little above its transaction's.
IS_OWN_UNCOMMITTED_WRITE = """
    SELECT CASE WHEN distance < 10000000 THEN
        pg_xact_status((own_id + distance)::text::xid8) = 'in progress'
    END
    FROM
        jobs_job,
        LATERAL (SELECT pg_current_xact_id_if_assigned()::text::bigint AS own_id) AS own,
        LATERAL (SELECT (xmin::text::bigint - own_id) & 4294967295 AS distance) AS writer
    WHERE id = %(job)s::uuid
"""

UNFINISHED = """
    SELECT ARRAY(
        SELECT id::text FROM jobs_job WHERE id = ANY(%(ids)s::uuid[]) AND finished_at IS NULL
    )
"""


def is_own_uncommitted_write(db: Connection, job_id: str) -> bool:
    """Return whether this transaction has inserted or changed the job, so no worker can run it."""
    return any(answer for (answer,) in db.query(IS_OWN_UNCOMMITTED_WRITE, {"job": job_id}))


def sees_later_commits(db: Connection) -> bool:
    [(level,)] = db.query("SHOW transaction_isolation")
    return level in ("read committed", "read uncommitted")


def unfinished(db: Connection, ids: Collection[str]) -> set[str]:
    return set(db.query(UNFINISHED, {"ids": list(ids)})[0][0])
