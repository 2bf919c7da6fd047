"""The shapes in which jobs enter and leave the store.

A job's columns are declared in `jobs.models.Job`, and the SQL that writes and reads them is
derived. A new column needs no SQL of its own:

- To write it at enqueue, set it in the row that `jobs.enqueuing.rows` builds.
- To write it when an attempt ends, add it to `OutcomeColumns`.
- To read it in a worker or a result, add it to `JobRow`.
"""

from typing import Any, NamedTuple, NewType, Required, TypedDict, get_args, get_type_hints

Timestamp = NewType("Timestamp", float)  # Seconds since the epoch, on the database's clock.

# A job to insert: values by the names of the model's columns. A column that is left out gets its
# default, and a time is given as seconds since the epoch. The database's clock decides the others:
# `expires_at` is given as seconds after the job's due time, and `due_by` as seconds from now. With
# `due_by` comes `debounce`, which is no column, but the seconds from now until the job is due.
NewRow = dict[str, Any]

# A job's id and its claim token, which together name one attempt.
ClaimKey = tuple[str, int]


class JobRow(NamedTuple):
    """A job as it was read or claimed. Every field is a column of `jobs_job`."""

    id: str
    claim: int
    task: str
    queue: str
    state: str
    priority: int
    arguments: str
    result: str | None
    meta: str | None
    attempt: int
    failures: int
    abandons: int
    suspect: bool
    limit_key: str | None
    worker: str | None
    run_after: Timestamp | None
    run_at: Timestamp
    created_at: Timestamp
    started_at: Timestamp | None
    attempted_at: Timestamp | None
    finished_at: Timestamp | None


def _field_sql(name: str, annotation: object) -> str:
    is_time = Timestamp in (annotation, *get_args(annotation))
    return f"date_part('epoch', job.{name})" if is_time else f"job.{name}"


# The SQL for one `JobRow`, from a row of `jobs_job` that is named `job`. It is a JSON array, since
# parsing one JSON value is much faster than converting twenty columns one by one.
JOB_ROW = "json_build_array({})".format(
    ", ".join(_field_sql(*field) for field in get_type_hints(JobRow).items())
)


class OutcomeColumns(TypedDict, total=False):
    """The columns of a job that an outcome may set. One that it leaves out stays as it is."""

    progress: str
    error_type: str
    error_message: str
    error_place: str


class Outcome(OutcomeColumns, total=False):
    """How one attempt ended, and what is to become of its job. `jobs.attempt.outcomes` makes these.

    It is a plain dict, so that it goes from the runner to the database without being converted.
    """

    id: Required[str]
    claim: Required[int]
    state: Required[str]  # The job's next state, unless it was cancelled meanwhile.
    # An `Ending`, or "snoozed", "suspended", "handed_back" or "not_started", which do not count as
    # an attempt. A job that completed has none.
    ending: str
    result: str
    delay: float  # Seconds until the next try. Without it, the job keeps its place in the queue.
    holds_key: bool  # No job of its limit key is to start before the `delay` is over.
    step_kind: str  # These two name the step at which the attempt ended.
    step_name: str
    due_at: float  # When the job's sleep ends, or its wait for an event times out.
    suspect: bool
    task_unknown: bool  # The attempt failed, but is not one of the job's `failures`.
    # Only a final failure that no runner saw has this. It says whether a job is to report it.
    needs_report: bool
    traceback: str
