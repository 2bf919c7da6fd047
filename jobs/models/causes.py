"""The SQL for the *cause* of a job's failure, which is about a row of `jobs_job`.

Jobs have the same cause if they have the same task, and their latest errors have the same class,
raising line and wording. A cause is a 64-bit hash of those four. PostgreSQL works it out when a job
fails, whichever version of the worker wrote the error, and keeps it in the index `jobs_job_cause`.

Working out one cause takes some 0.4 ms, which the planner does not know. So a query must get the
causes from the index. `HAS_INDEXED_CAUSE` names the states in a way that no other index answers.
Add no condition to it that another index could answer.
"""

from jobs.models.error_wording import wording_of

_ERROR_TYPE, _MESSAGE = "coalesce(error_type, '')", "coalesce(error_message, '')"
_ORIGIN = f"task || ' ' || {_ERROR_TYPE} || ' ' || coalesce(error_place, '') || ' '"

# md5() would fail on a server in FIPS mode.
CAUSE = f"hashtextextended({_ORIGIN} || {wording_of(_ERROR_TYPE, _MESSAGE)}, 0)"

# PostgreSQL reads an expression from an index only if the index also has the columns that it uses.
# But a row of an index can have 2,704 bytes at most, and a longer one would make the write of the
# outcome fail. So the rare job with more text is in another index, which does not hold its cause.
_MAX_BYTES = 2500
_SIZE = f"""CASE WHEN state IN ('retryable', 'failed') THEN
    CASE WHEN octet_length({_ORIGIN} || {_MESSAGE}) <= {_MAX_BYTES} THEN 'fits' ELSE 'long' END
END"""

# Each retryable or failed job meets one of these, and no other job meets either.
HAS_INDEXED_CAUSE = f"{_SIZE} = 'fits'"
HAS_LONG_ERROR = f"{_SIZE} = 'long'"
