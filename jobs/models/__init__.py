"""The queue's tables. `Job` is public and read-only; `jobs.store` does the writing."""

from jobs.models.api import ApiKey, Submission
from jobs.models.history import TaskCounts
from jobs.models.job import Attempt, Dependency, Job
from jobs.models.limits import Hold, LimitKey, Start
from jobs.models.logs import AttemptLog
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
from jobs.models.used_forms import UsedForm

__all__ = [
    "ApiKey",
    "Attempt",
    "AttemptLog",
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
    "TaskCounts",
    "TaskPause",
    "Total",
    "UsedForm",
    "Worker",
]
