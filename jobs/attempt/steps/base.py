"""What `current_job()` needs in order to offer steps, be there a job or not."""

from __future__ import annotations

import inspect
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from asgiref.sync import sync_to_async

from jobs.attempt.steps import arguments
from jobs.definition.tasks_api import TaskResult
from jobs.store.payload import decode
from jobs.store.states import StepKind


class Steps:
    """Every other method is called inside `call`. Only `astep` may be called on an event loop."""

    def call(self, kind: StepKind, name: object) -> AbstractContextManager[str]:
        """Surround one of the task's calls, and give its name as plain text."""
        raise NotImplementedError

    def step(self, name: str, function: Callable[[], object], atomic: bool) -> Any:
        arguments.check_function(name, function)
        if (value := self._begin_step(name)) is not None:
            return decode(value)

        def call_and_record() -> str:
            began_at = time.monotonic()
            return self._end_step(name, function(), began_at)

        return decode(self._atomically(call_and_record) if atomic else call_and_record())

    async def astep(self, name: str, function: Callable[[], object], atomic: bool) -> Any:
        arguments.check_function(name, function)
        # Going to the slot's thread for each recorded step would make a long job slow to resume.
        if (value := self._value_at_hand(name)) is not None:
            return decode(value)
        if atomic:
            return await sync_to_async(self.step)(name, function, atomic)
        if (value := await sync_to_async(self._begin_step)(name)) is not None:
            return decode(value)
        began_at, returned = time.monotonic(), function()
        if inspect.isawaitable(returned):
            returned = await returned
        return decode(await sync_to_async(self._end_step)(name, returned, began_at))

    def sleep(self, name: str, until: object) -> None:
        raise NotImplementedError

    def wait_for_jobs(self, name: str, jobs: object, always: bool) -> list[TaskResult[Any, Any]]:
        raise NotImplementedError

    def wait_for_event(self, name: str, timeout: object) -> Any:
        raise NotImplementedError

    def _value_at_hand(self, name: str) -> str | None:
        """Return the step's recorded value, if that is known without a query."""
        return None

    def _begin_step(self, name: str) -> str | None:
        """Return the step's recorded value, or None if its function is to be called."""
        return None

    def _end_step(self, name: str, value: object, began_at: float) -> str:
        """Take what the function has returned, and return it as JSON."""
        return arguments.encode_value(name, value)

    def _atomically(self, work: Callable[[], str]) -> str:
        raise NotImplementedError
