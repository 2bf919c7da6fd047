"""The queue's tables. `Job` is public and read-only; `jobs.store` does the writing."""

from jobs.models.api import ApiKey, Submission
from jobs.models.job import Attempt, Dependency, Job
from jobs.models.limits import Hold, LimitKey, Start
from jobs.models.operation import (
    Bookmark,
    Minute,
    Pass,
    Pause,
    Schedule,
    StoredSchedule,
    TaskPause,
    Total,
    Worker,
)
from jobs.models.steps import Reminder, Step

__all__ = [
    "ApiKey",
    "Attempt",
    "Bookmark",
    "Dependency",
    "Hold",
    "Job",
    "LimitKey",
    "Minute",
    "Pass",
    "Pause",
    "Reminder",
    "Schedule",
    "Start",
    "Step",
    "StoredSchedule",
    "Submission",
    "TaskPause",
    "Total",
    "Worker",
]
