"""Enqueueing for one of several callers, as the HTTP view does."""

from __future__ import annotations

from typing import Any

from jobs.definition.signatures import check_call
from jobs.definition.tasks_api import Task, TaskResult
from jobs.enqueuing import pipeline
from jobs.enqueuing.base_backend import BaseQueueBackend
from jobs.enqueuing.new_job import NewJob
from jobs.store.payload import encode_arguments


def enqueue_for_caller(
    task: Task[..., Any], args: list[Any], kwargs: dict[str, Any], caller: str
) -> TaskResult[Any, Any]:
    """Enqueue a job that, if its task is unique, is a duplicate only of the same caller's jobs.

    Otherwise one caller could be handed another caller's job, and read its result.
    """
    backend = task.get_backend()
    if not isinstance(backend, BaseQueueBackend):
        return task.enqueue(*args, **kwargs)
    check_call(task, args, kwargs)
    job = NewJob(task, encode_arguments(args, kwargs), caller)
    return pipeline.enqueue(backend.caller_connection(), backend, [job]).results[0]
