"""Large tables, made by copying the rows that `jobs` wrote for a few real jobs."""

import time
from collections.abc import Sequence
from uuid import UUID

from benchmarks.harness.trial import Trial

# These tables have a `job_id`, and number their rows from a sequence.
JOB_PARTS = ("jobs_step", "jobs_dependency", "jobs_reminder")


def clone(trial: Trial, jobs: Sequence[UUID], copies: int) -> None:
    """Copy those jobs so many times, as if one had been enqueued every millisecond until now.

    Where their rows refer to one another, so do the rows of each copy. In the SQL, the copies have
    a `number` from 1, and an `age` in milliseconds. The oldest is written first.
    """
    now = int(time.time() * 1000)
    ids = {job: _job_id(job, now + place) for place, job in enumerate(sorted(jobs))}
    stride = max(trial.value(f"SELECT coalesce(max(id), 0) FROM {table}") for table in JOB_PARTS)
    for table in ("jobs_job", *JOB_PARTS):
        owner = "job_id" if table in JOB_PARTS else "id"
        originals = f"SELECT * FROM {table} WHERE {owner} = ANY('{{{','.join(map(str, jobs))}}}')"
        values = {
            name: _value(trial, originals, name, kind, ids, stride)
            for name, kind in _columns(trial, table)
        }
        trial.db.execute(
            f"""
            WITH originals AS MATERIALIZED ({originals})
            INSERT INTO {table} ({", ".join(values)})
            SELECT copy.*
            FROM generate_series(1, {copies}) AS number,
                LATERAL (SELECT ({copies} + 1 - number) * {len(jobs)}) AS ages (age),
                -- The offset keeps the rows of one copy together.
                LATERAL (SELECT {", ".join(values.values())} FROM originals OFFSET 0) AS copy
            """
        )
    for table in JOB_PARTS:
        trial.value(f"SELECT setval(pg_get_serial_sequence('{table}', 'id'), max(id)) FROM {table}")


def _job_id(original: UUID, milliseconds: int) -> str:
    """Return SQL for a UUID that begins with its time, as the ids of real jobs do."""
    noise = f"left(md5('{original}' || age), 19)"
    return f"(lpad(to_hex({milliseconds} - age), 12, '0') || '7' || {noise})::uuid"


def _columns(trial: Trial, table: str) -> list[tuple[str, str]]:
    return trial.db.execute(
        """
        SELECT quote_ident(column_name), udt_name FROM information_schema.columns
        WHERE table_name = %s AND is_generated = 'NEVER'
        """,
        [table],
    ).fetchall()


def _value(
    trial: Trial, originals: str, name: str, kind: str, ids: dict[UUID, str], stride: int
) -> str:
    """Return SQL for one column of a copy."""
    if kind.startswith("timestamp"):
        return f"{name} - age * interval '1 ms'"
    if kind.startswith("int") and (name == "id" or name.endswith("_id")):
        return f"{name} + number * {stride}::bigint"
    # A job's id may be the whole value, or stand inside it, as in the JSON of a wait for jobs.
    found = trial.value(f"SELECT string_agg({name}::text, ' ') FROM ({originals}) AS originals")
    if not (mentioned := [job for job in ids if str(job) in (found or "")]):
        return name
    if kind == "uuid":
        cases = " ".join(f"WHEN '{job}' THEN {ids[job]}" for job in mentioned)
        return f"CASE {name} {cases} ELSE {name} END"
    text = f"{name}::text"
    for job in mentioned:
        text = f"replace({text}, '{job}', {ids[job]}::text)"
    return f"{text}::{kind}"
