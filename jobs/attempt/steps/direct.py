"""The steps of a task that is called with no job, as in a shell or under the immediate backend."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any
from uuid import uuid4

from jobs.attempt.errors import describe_error
from jobs.attempt.steps import arguments, awaited_results
from jobs.attempt.steps.arguments import result_of
from jobs.attempt.steps.base import Steps
from jobs.definition.flavours import flavour_of
from jobs.definition.tasks_api import TaskResult
from jobs.enqueuing.prepared import Prepared, upstream_first
from jobs.exceptions import AwaitedJobFailed, EventTimeout
from jobs.store import results
from jobs.store.awaited_jobs import EndedJob
from jobs.store.connection import CallerConnection
from jobs.store.payload import encode_result
from jobs.store.states import StepKind


class DirectSteps(Steps):
    """Records nothing and waits for nothing. Values still go through JSON, as they do in a job."""

    def call(self, kind: StepKind, name: object) -> AbstractContextManager[str]:
        return nullcontext(arguments.check_name(name))

    def sleep(self, name: str, until: object) -> None:
        arguments.new_sleep(name, until)

    def wait_for_jobs(self, name: str, jobs: object, always: bool) -> list[TaskResult[Any, Any]]:
        given = arguments.list_jobs(name, jobs)
        errors: list[Exception] = []
        for job in upstream_first([job for job in given if isinstance(job, Prepared)]):
            job._result = job._result or _call(job, errors)
        found = [result_of(job) for job in given]
        if not always and (failed := [each for each in found if each.status == "FAILED"]):
            raise AwaitedJobFailed(
                f"{len(failed):,} of the {len(found):,} jobs of {name!r} did not complete."
            ) from next(iter(errors), None)
        return found

    def wait_for_event(self, name: str, timeout: object) -> Any:
        arguments.new_wait_for_event(name, timeout)
        raise EventTimeout(f"The event {name!r} cannot be sent, because the task runs with no job.")

    def _atomically(self, work: Callable[[], str]) -> str:
        with CallerConnection().atomic():
            return work()


def _call(job: Prepared[Any], errors: list[Exception]) -> TaskResult[Any, Any]:
    """Call the job's task once, unless an upstream job has failed. Add its error to the list."""
    task = job._task
    row = awaited_results.bare_row(str(uuid4()), task.module_path)._replace(
        queue=task.queue_name, priority=task.priority, arguments=job._encoded_arguments()
    )

    def result(state: str, value: str | None = None, *history: Any) -> TaskResult[Any, Any]:
        ending = EndedJob(row.task, state, 1, time.time(), value, None, None)
        return results.from_row(awaited_results.with_ending(row, ending), task, history)

    if any(result_of(other).status == "FAILED" for other, always in job._upstream if not always):
        return result("cancelled")
    running = result("running")
    context = [flavour_of(task).context_class(task_result=running)] * task.takes_context
    try:
        return result(
            "completed", encode_result(task.call(*context, *running.args, **running.kwargs))
        )
    except Exception as error:
        errors.append(error)
        description = describe_error(error)
        return result("failed", None, ("", description.type, description.traceback))
