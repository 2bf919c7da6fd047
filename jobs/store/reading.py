"""Reading jobs back."""

from jobs.store.connection import Connection
from jobs.store.rows import JOB_ROW, JobRow


def read_jobs(db: Connection, ids: list[str]) -> list[JobRow]:
    """Return those of the jobs that exist, in the order given."""
    if not ids:
        return []
    rows = db.query(
        f"SELECT {JOB_ROW} FROM jobs_job AS job WHERE id = ANY(%(ids)s::uuid[])", {"ids": ids}
    )
    found = {row[0]: JobRow._make(row) for (row,) in rows}
    return [found[id] for id in ids if id in found]


def existing_ids(db: Connection, ids: list[str]) -> set[str]:
    rows = db.query("SELECT id::text FROM jobs_job WHERE id = ANY(%(ids)s::uuid[])", {"ids": ids})
    return {id for (id,) in rows}


def upstream_ids(db: Connection, job_id: str) -> list[str]:
    """Return the ids of the job's upstream jobs, in the order that was given to `after`."""
    rows = db.query(
        "SELECT upstream_id::text FROM jobs_dependency WHERE job_id = %(job)s::uuid ORDER BY id",
        {"job": job_id},
    )
    return [id for (id,) in rows]
