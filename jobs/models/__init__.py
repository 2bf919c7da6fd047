"""The queue's tables. `Job` is public and read-only; `jobs.store` does the writing."""

from jobs.models.api import ApiKey, Submission
from jobs.models.job import Attempt, Dependency, Job
from jobs.models.limits import Hold, LimitKey, Start
from jobs.models.operation import (
    Minute,
    Pass,
    Pause,
    Schedule,
    StoredSchedule,
    TaskPause,
    Total,
    Worker,
)

__all__ = [
    "ApiKey",
    "Attempt",
    "Dependency",
    "Hold",
    "Job",
    "LimitKey",
    "Minute",
    "Pass",
    "Pause",
    "Schedule",
    "Start",
    "StoredSchedule",
    "Submission",
    "TaskPause",
    "Total",
    "Worker",
]
