"""Checking what a task gives to its steps. Each complaint says what to write instead."""

from __future__ import annotations

import inspect
from collections.abc import Iterable
from datetime import datetime
from typing import Any, TypeAlias

from jobs.conf.values import short_text, time_left
from jobs.definition.flavours import is_result
from jobs.definition.tasks_api import TaskResult
from jobs.enqueuing.prepared import Prepared
from jobs.enqueuing.rows import to_timestamp
from jobs.exceptions import InvalidStep, UnstorableValue
from jobs.store.payload import encode_result
from jobs.store.states import StepKind
from jobs.store.steps import NewStep

PreparedOrResult: TypeAlias = "Prepared[Any] | TaskResult[Any, Any]"


def check_name(name: object) -> str:
    try:
        return short_text(name)
    except ValueError as error:
        raise InvalidStep(f'A step\'s name {error}. Write one such as f"send {{id}}".') from None


def check_function(name: str, function: object) -> None:
    if not callable(function):
        raise InvalidStep(
            f"The step {name!r} needs a function, but got a {type(function).__name__}. "
            f"Write step({name!r}, lambda: work()), so that the step makes the call."
        )


def check_is_done(what: str, value: object) -> None:
    if inspect.iscoroutine(value):
        value.close()
        raise InvalidStep(
            f"{what} returned a coroutine, which it cannot await. In an async def task, write "
            "await job.astep(name, function). With atomic=True, the function must be a plain one."
        )


def encode_value(name: str, value: object) -> str:
    check_is_done(f"The step {name!r}", value)
    try:
        return encode_result(value, "value")
    except UnstorableValue as error:
        raise InvalidStep(
            f"The step {name!r} cannot be recorded. {error} Return a small JSON value, such as the "
            "id of a row or of a job, or the name of a file."
        ) from None


def new_sleep(name: str, until: object) -> NewStep:
    if isinstance(until, datetime):
        return NewStep(StepKind.SLEEP, name, due_at=to_timestamp(until))
    what = f"The sleep {name!r} was given no datetime, so its length"
    return NewStep(StepKind.SLEEP, name, due_in=_seconds(what, until))


def new_wait_for_event(name: str, timeout: object) -> NewStep:
    due_in = None if timeout is None else _seconds(f"The timeout of {name!r}", timeout)
    return NewStep(StepKind.EVENT, name, due_in=due_in)


def list_jobs(name: str, given: object) -> list[PreparedOrResult]:
    def refusal(wrong: object) -> InvalidStep:
        return InvalidStep(
            f"The wait {name!r} takes a list of prepared jobs and results, not a "
            f"{type(wrong).__name__}. Write wait_for_jobs({name!r}, [prepare(task, ...)]). "
            "For a job that exists, put task.get_result(id) in the list."
        )

    if not isinstance(given, Iterable):
        raise refusal(given)
    jobs = list(given)
    for job in jobs:
        if not (isinstance(job, Prepared) or is_result(job)):
            raise refusal(job)
    return jobs


def result_of(job: PreparedOrResult) -> TaskResult[Any, Any]:
    """A prepared job must have been enqueued or called."""
    result = job._result if isinstance(job, Prepared) else job
    assert result
    return result


def _seconds(what: str, given: object) -> float:
    try:
        return time_left(given)
    except ValueError as error:
        raise InvalidStep(f"{what} {error}.") from None
