"""Reads what a mask must learn from a job's steps, and from the rest of what the job has produced.

Any part of a job can repeat a secret from any other, and a job can have 32 MiB of values. So the
reading has a budget. If a job passes it, not all of its secrets are known, and its mask withholds
its messages.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from uuid import UUID

from jobs.masking import Mask
from jobs.masking.arguments import NamedArguments, values_with_secrets
from jobs.masking.rules import may_hold_secret
from jobs.models import Job
from jobs.reports.sql import fetch_all
from jobs.store.states import StepKind

# The jobs that are read together share these equally.
MAX_VALUES, MAX_BYTES = 20_000, 2 * 1024 * 1024
# These are for each job, so that its errors teach the same on every page and in a search.
MAX_ATTEMPTS, MAX_TRACEBACK_BYTES = 50, 32_000

_STEPS = f"""
    -- The order is that of the unique index, so the scan stops at the limit.
    WITH step AS MATERIALIZED (
        SELECT kind, name, value FROM jobs_step
        WHERE job_id = job.id AND kind IN ('{StepKind.STEP}', '{StepKind.SENT}')
            AND value IS NOT NULL
        ORDER BY kind, name LIMIT %(values)s + 1
    ),
    -- A value's size is known without reading it.
    total AS (
        SELECT count(*) <= %(values)s AND %(bytes)s >=
            coalesce(sum(octet_length(value)), 0) + coalesce(octet_length(job.result), 0) AS fits
        FROM step
    )
    -- One JSON object is much quicker to parse than thousands of values. A step and an event may
    -- have the same name, so the key has the kind too.
    SELECT fits, CASE WHEN fits THEN (
        SELECT '{{' || string_agg(to_json(kind || ' ' || name) || ':' || value, ',') || '}}'
        FROM step
    ) END AS as_object
    FROM total
"""

_ERRORS = """
    -- The messages of the latest attempts, and their tracebacks until those fill the budget.
    SELECT DISTINCT text FROM (
        SELECT error_message, traceback,
            sum(octet_length(traceback)) OVER (ORDER BY number DESC) - octet_length(traceback)
                AS newer_bytes
        FROM jobs_attempt WHERE job_id = job.id ORDER BY number DESC LIMIT %(attempts)s
    ) AS attempt, LATERAL (
        VALUES (error_message), (CASE WHEN newer_bytes < %(traceback_bytes)s THEN traceback END)
    ) AS texts (text)
"""

_READ = f"""
    SELECT job.id, fits, ARRAY({_ERRORS}) || error_message,
        progress, CASE WHEN fits THEN result END, steps.as_object
    FROM jobs_job AS job, LATERAL ({_STEPS}) AS steps
    WHERE job.id = ANY(%(ids)s::uuid[])
"""

# This is about a row of `jobs_job`.
HAS_STEPS = """
    (SELECT true FROM jobs_step WHERE job_id = jobs_job.id ORDER BY kind, name LIMIT 1) IS TRUE
"""


@dataclass(frozen=True)
class JobSecrets:
    """A job's steps, events, errors, progress and result, as far as they may hold a secret."""

    values: NamedArguments = field(default_factory=list)
    are_known: bool = True  # It is False if the job has too much to read.

    def added_to(self, mask: Mask) -> Mask:
        """Makes the mask of the whole job from that of its arguments and `meta`."""
        return mask.knowing(self.values, is_all=self.are_known)


def read_job_secrets(job_ids: Collection[UUID]) -> dict[UUID, JobSecrets]:
    """One for each of the jobs. The secrets of a job that has just been deleted are not known."""
    secrets = dict.fromkeys(job_ids, JobSecrets(are_known=False))
    if not secrets:
        return secrets
    parameters = {
        "ids": list(secrets),
        "values": MAX_VALUES // len(secrets),
        "bytes": MAX_BYTES // len(secrets),
        "attempts": MAX_ATTEMPTS,
        "traceback_bytes": MAX_TRACEBACK_BYTES,
    }
    for job_id, fits, errors, *stored in fetch_all(_READ, parameters):
        values = values_with_secrets(("", text) for text in stored if text)
        values += [("", text) for text in errors if text and may_hold_secret(text)]
        secrets[job_id] = JobSecrets(values, are_known=fits)
    return secrets


def read_mask(job: Job) -> Mask:
    """The mask that knows the secrets of every part of this job."""
    secrets = read_job_secrets([job.id])[job.id]
    return secrets.added_to(Mask.for_job(job.task, job.arguments, job.meta))
