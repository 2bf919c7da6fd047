"""Writing the lines that `KEEP_LOGS` keeps, in one row for each attempt.

A *run* lasts from a claim to its outcome. One that ends in a sleep, a wait, a snooze or a shutdown
counts as no attempt, so the job's next run has the same number, and adds to the same row. However
often a job resumes, its attempt therefore keeps only its first and last lines.

These writes pass no fence, because a run's last lines are written after its outcome. Another worker
may by then be adding the next run's. So a row has a version, and the slower writer tries again.
"""

from collections.abc import Sequence

from jobs.store.connection import Connection
from jobs.store.log_excerpt import LogExcerpt
from jobs.store.payload import dumps
from jobs.store.rows import JobRow

MOST_ATTEMPTS = 50  # A job keeps the logs of so many of its latest attempts.

READ = """
    SELECT given.job_id::text, version, claim, claim_line_count, first_lines, last_lines, line_count
    FROM json_to_recordset(%(logs)s::json) AS given (job_id uuid, attempt int), LATERAL (
        SELECT * FROM jobs_attemptlog WHERE job_id = given.job_id AND attempt = given.attempt
        OFFSET 0
    ) AS stored
"""

WRITE = f"""
    -- The log of a job that has been deleted meanwhile is dropped.
    WITH given AS MATERIALIZED (
        SELECT * FROM json_to_recordset(%(logs)s::json) AS log (
            job_id uuid, attempt int, version bigint, claim bigint, claim_line_count bigint,
            first_lines text, last_lines text, line_count bigint
        )
        WHERE (SELECT true FROM jobs_job WHERE id = log.job_id)
    ),
    too_old AS (
        DELETE FROM jobs_attemptlog WHERE id = ANY(ARRAY(
            SELECT earlier.id FROM given, LATERAL (
                SELECT id FROM jobs_attemptlog
                WHERE job_id = given.job_id AND attempt <= given.attempt - {MOST_ATTEMPTS} OFFSET 0
            ) AS earlier
            WHERE given.attempt > {MOST_ATTEMPTS}
        ))
    ),
    -- The order keeps two workers from each waiting for a row that the other has.
    written AS (
        INSERT INTO jobs_attemptlog AS stored (
            job_id, attempt, version, claim, claim_line_count, first_lines, last_lines, line_count
        )
        SELECT * FROM given ORDER BY job_id
        ON CONFLICT (job_id, attempt) DO UPDATE SET
            version = excluded.version, claim = excluded.claim,
            claim_line_count = excluded.claim_line_count, first_lines = excluded.first_lines,
            last_lines = excluded.last_lines, line_count = excluded.line_count
        WHERE stored.version = excluded.version - 1
        RETURNING job_id
    )
    -- These jobs' rows have changed since they were read.
    SELECT job_id::text FROM given EXCEPT SELECT job_id::text FROM written
"""

GIVE_UP_SOON = "SET LOCAL lock_timeout = '100ms'; SET LOCAL statement_timeout = '1s'"


class RunLog:
    """What one run has logged so far, and how many of those lines the database is known to have."""

    __slots__ = ("attempt", "claim", "job_id", "lines", "written")

    def __init__(self, job: JobRow) -> None:
        self.job_id, self.claim, self.attempt = job.id, job.claim, job.attempt
        self.lines = LogExcerpt()
        self.written = 0

    @property
    def is_written(self) -> bool:
        return self.written == self.lines.count


def write(db: Connection, logs: Sequence[RunLog]) -> None:
    """Add the new lines of these runs, no two of which are one job's, to their attempts' rows.

    A run that another writer got ahead of is not `is_written` afterwards.
    """
    _mark_written(logs, _write(db, logs))


def write_or_give_up(db: Connection, logs: Sequence[RunLog]) -> None:
    """Like `write`, for a supervisor. Outcomes wait meanwhile, so it raises if it is held up."""
    with db.atomic():
        db.query(GIVE_UP_SOON)
        overtaken = _write(db, logs)
    _mark_written(logs, overtaken)


def _write(db: Connection, logs: Sequence[RunLog]) -> set[str]:
    keys = [{"job_id": log.job_id, "attempt": log.attempt} for log in logs]
    stored = {job_id: row for job_id, *row in db.query(READ, {"logs": dumps(keys)})}
    rows = []
    for key, log in zip(keys, logs, strict=True):
        version, lines = 0, log.lines
        if log.job_id in stored:
            version, claim, claim_line_count, *columns = stored[log.job_id]
            lines = LogExcerpt.from_columns(*columns)
            # The row knows better than we do, if the reply to our last write was lost.
            lines.extend(log.lines, claim_line_count if claim == log.claim else log.written)
        writer = {"version": version + 1, "claim": log.claim, "claim_line_count": log.lines.count}
        rows.append(key | writer | lines.to_columns())
    return {job_id for (job_id,) in db.query(WRITE, {"logs": dumps(rows)})}


def _mark_written(logs: Sequence[RunLog], overtaken: set[str]) -> None:
    for log in logs:
        if log.job_id not in overtaken:
            log.written = log.lines.count
