"""A job as the supervisor knows it."""

import logging

from jobs.attempt.outcomes import has_own_report
from jobs.conf.logs import REPEATS_A_FAILURE
from jobs.store.logs import RunLog
from jobs.store.rows import ClaimKey, JobRow, Outcome
from jobs.worker.supervisor.stopping import JobStop

logger = logging.getLogger("jobs.worker")

LOG_LINE = "job=%s task=%s attempt=%d duration=%.3fs outcome=%s%s"


class ClaimedJob:
    """A job that belongs to this worker, from its claim until its outcome is written.

    While it runs, its `RunnerHandle` owns it. After `end`, the `OutcomeBuffer` does.
    """

    __slots__ = ("began_at", "duration", "kept_log", "key", "outcome", "progress", "row", "stop")

    outcome: Outcome  # These two are set by `end`.
    duration: float

    def __init__(self, row: JobRow, now: float) -> None:
        self.row = row
        self.key: ClaimKey = (row.id, row.claim)
        self.began_at = now
        self.progress: str | None = None  # What the task has reported, until it is written.
        self.kept_log: RunLog | None = None  # It is made when the task logs its first line.
        self.stop = JobStop()

    def keep_log_line(self, line: bytes) -> None:
        self.kept_log = self.kept_log or RunLog(self.row)
        self.kept_log.lines.add(line)

    def end(self, outcome: Outcome, now: float) -> None:
        self.outcome, self.duration = outcome, now - self.began_at
        if self.progress:
            outcome["progress"] = self.progress

    def log(self, state: str) -> None:
        """Write the attempt's line in the log, now that the job is known to be in this state."""
        error = self.outcome.get("error_type")
        level = logging.ERROR if state == "failed" else logging.WARNING if error else logging.INFO
        if not logger.isEnabledFor(level):
            return
        ending = self.outcome.get("ending", state)
        detail = "" if ending == state else f" state={state}"
        if error:
            detail += f" error={error}"
        if place := self.outcome.get("error_place"):
            detail += f" at={place}"
        row = self.row
        fields = {
            "job_id": row.id,
            "task": row.task,
            "attempt": row.attempt,
            "duration": round(self.duration, 3),
            "outcome": ending,
            "state": state,
            REPEATS_A_FAILURE: has_own_report(self.outcome),
        }
        values = (row.id, row.task, row.attempt, self.duration, ending, detail)
        logger.log(level, LOG_LINE, *values, extra=fields)
