"""Reads what a mask must learn from a job's steps and events.

An error can repeat a secret from any step, and a job can have 32 MiB of values. So the reading has
a budget. If a job passes it, not all of its secrets are known, and its messages must not be shown.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from uuid import UUID

from jobs.masking.arguments import NamedArguments, values_with_secrets
from jobs.reports.sql import fetch_all
from jobs.store.states import StepKind

# The jobs that are read together share these equally.
MAX_VALUES, MAX_BYTES = 20_000, 2 * 1024 * 1024

# The order is that of the unique index, so the scan stops at the limit.
_VALUES = f"""
    SELECT name, value FROM jobs_step
    WHERE job_id = job.id AND kind IN ('{StepKind.STEP}', '{StepKind.SENT}') AND value IS NOT NULL
    ORDER BY kind, name LIMIT %(values)s + 1
"""

_READ = f"""
    -- A value's size is known without reading it. A job that passes the budget gets NULL.
    SELECT job.id, CASE WHEN count <= %(values)s AND size <= %(bytes)s
        THEN (SELECT json_agg(ARRAY[name, value]) FROM ({_VALUES}) AS step)
    END
    FROM unnest(%(ids)s::uuid[]) AS job (id), LATERAL (
        SELECT count(*), sum(octet_length(value)) AS size FROM ({_VALUES}) AS step
    ) AS total
    WHERE count > 0
"""

# This is about a row of `jobs_job`.
HAS_STEPS = """
    (SELECT true FROM jobs_step WHERE job_id = jobs_job.id ORDER BY kind, name LIMIT 1) IS TRUE
"""


@dataclass(frozen=True)
class StepSecrets:
    """Those of a job's values and payloads that may hold a secret, each with its step's name."""

    values: NamedArguments = field(default_factory=list)
    are_known: bool = True  # It is False if the job has too much to read.


def read_step_secrets(job_ids: Collection[UUID]) -> dict[UUID, StepSecrets]:
    """One for each of the jobs."""
    secrets = dict.fromkeys(job_ids, StepSecrets())
    if secrets:
        budget = {"values": MAX_VALUES // len(secrets), "bytes": MAX_BYTES // len(secrets)}
        for job_id, steps in fetch_all(_READ, {"ids": list(secrets), **budget}):
            secrets[job_id] = StepSecrets(values_with_secrets(steps or ()), are_known=bool(steps))
    return secrets
