"""Ending the transactions of atomic steps whose attempt is over, or has lost its job.

While its process is frozen or cut off, such a transaction keeps its locks, and the job's next
attempt probably wants the same rows. So each atomic step labels its transaction with its job and
its claim token, as the session's `application_name`. That can be found in `pg_stat_activity`, and
holds behind a pooler.
"""

from jobs.store.connection import Connection
from jobs.store.rows import ClaimKey

_PATTERN = "^jobs step [0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12} [0-9a-f]{16}$"

OPEN_LABELS = f"""
    SELECT application_name FROM pg_stat_activity
    WHERE datname = current_database() AND application_name ~ '{_PATTERN}'
"""

LOST_LABELS = """
    SELECT label FROM unnest(%(labels)s::text[]) AS label WHERE NOT EXISTS (
        SELECT FROM jobs_job AS job
        WHERE id = split_part(label, ' ', 3)::uuid
            AND lpad(to_hex(claim), 16, '0') = split_part(label, ' ', 4)
            AND EXISTS (
                SELECT FROM jobs_worker
                WHERE id = job.worker AND expires_at > to_timestamp(%(as_of)s)
            )
        OFFSET 0
    )
"""

END_SESSIONS = """
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND application_name = ANY(%(labels)s::text[])
"""


def label_of(attempt: ClaimKey) -> str:
    """PostgreSQL keeps 63 bytes of a name, which is just what this takes."""
    return "jobs step {} {:016x}".format(*attempt)


def label(db: Connection, attempt: ClaimKey) -> None:
    """Unlike a query, this leaves the step free to choose its transaction's isolation level."""
    db.query(f"SET LOCAL application_name = '{label_of(attempt)}'")


def lost_labels(db: Connection, as_of: float) -> list[str]:
    """Return the labels of the open steps whose claim is gone, or whose worker was stale."""
    # The jobs are read after the labels, or a step that has only just begun would seem to be lost.
    if not (labels := [label for (label,) in db.query(OPEN_LABELS)]):
        return []
    return [label for (label,) in db.query(LOST_LABELS, {"labels": labels, "as_of": as_of})]


def end(db: Connection, labels: list[str]) -> None:
    with db.atomic():
        # A role may end the sessions that it has opened, but a role that it has assumed may not.
        db.query("SET LOCAL ROLE NONE")
        db.query(END_SESSIONS, {"labels": labels})
