"""The queue's own task, whose jobs call the `on_failure` hooks of jobs that have failed.

`jobs.store.finishing` enqueues these jobs. They carry this task's path and the names of its
parameters, so neither may change.
"""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable
from typing import Any

from jobs.attempt.observing import report_unobserved_failure
from jobs.definition import registry
from jobs.definition.middleware import defines, middleware_instances
from jobs.definition.tasks_api import TaskResult
from jobs.exceptions import PermanentError, UnknownTask
from jobs.store import reading, results
from jobs.store.connection import CallerConnection
from jobs.store.hooks import REPORT_HOOK, TASKS_OWN_HOOK


@registry.own_task
def on_failure(
    task: str, job_id: str, attempt: int, hook: str, *, call: object
) -> Awaitable[None] | None:
    """Call one hook with the job's result, as it was when this attempt made the job fail.

    `call` is a copy of that job's `[args, kwargs]`. The hook's own errors may repeat a secret from
    them, and can then be masked even after the failed job has been deleted.
    """
    function = _find_hook(task, hook)
    if (failure := reading.read_failure(CallerConnection(), job_id, attempt)) is None:
        raise PermanentError(f"The job {job_id} has been deleted, so its hook cannot be called.")
    value = function(results.from_stored(*failure))
    # What a hook returns is dropped, since a value that cannot be stored would fail this job.
    return _wait_for(value) if inspect.isawaitable(value) else None


def _find_hook(task: str, hook: str) -> Callable[[TaskResult[Any, Any]], object]:
    """A missing hook is retried like a missing task, as this worker may have the older code."""
    if hook == REPORT_HOOK:
        return report_unobserved_failure
    if hook == TASKS_OWN_HOOK:
        if function := registry.options_of(registry.resolve(task)).on_failure:
            return function
        raise UnknownTask(f"The task {task} has no on_failure in this worker's code.")
    middleware = middleware_instances().get(hook)
    if middleware is None or not defines(type(middleware), "on_failure"):
        raise UnknownTask(f"This worker has no middleware {hook} with an on_failure.")
    return middleware.on_failure


async def _wait_for(awaitable: Awaitable[object]) -> None:
    await awaitable
