"""How long a task's attempt may take, and how often it may fail."""

from typing import NamedTuple

from jobs.conf.options import Options
from jobs.definition import registry
from jobs.definition.options import NO_OPTIONS, TaskOptions


class AttemptPolicy(NamedTuple):
    """A task's own options, with the backend's filled in where the task has none."""

    timeout: float  # Infinite if there is none.
    max_attempts: int

    @classmethod
    def of(cls, task_options: TaskOptions, options: Options) -> "AttemptPolicy":
        timeout = task_options.timeout or options.timeout or float("inf")
        return cls(timeout, task_options.max_attempts or options.max_attempts)

    @classmethod
    def of_path(cls, task_path: str, options: Options) -> "AttemptPolicy":
        """A task that this code does not know has the backend's policy."""
        task = registry.find(task_path)
        return cls.of(registry.options_of(task) if task else NO_OPTIONS, options)
