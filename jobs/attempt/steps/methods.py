"""The methods for steps that a task finds on `current_job()`."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from typing import Any

from asgiref.sync import sync_to_async

from jobs.attempt.steps.arguments import PreparedOrResult
from jobs.attempt.steps.base import Steps
from jobs.attempt.steps.direct import DirectSteps
from jobs.definition.tasks_api import TaskResult
from jobs.store.states import StepKind


class StepMethods:
    """A value's type is `Any`, since it comes back from JSON: a tuple, for one, becomes a list."""

    @property
    def _steps(self) -> Steps:
        return DirectSteps()

    def step(self, name: str, fn: Callable[[], object], atomic: bool = False) -> Any:
        """Call `fn` and record its value, or return the value that an earlier attempt recorded.

        With `atomic`, what `fn` writes to the queue's database commits with the record, once.
        """
        with self._steps.call(StepKind.STEP, name) as name:
            return self._steps.step(name, fn, atomic)

    def sleep(self, name: str, until: timedelta | float | datetime) -> None:
        """Give up the slot for so long, or until that time."""
        with self._steps.call(StepKind.SLEEP, name) as name:
            self._steps.sleep(name, until)

    def wait_for_jobs(
        self, name: str, prepared_or_results: Iterable[PreparedOrResult], always: bool = False
    ) -> list[TaskResult[Any, Any]]:
        """Enqueue these jobs once, give up the slot until all have finished, and return results.

        Unless `always` is set, this job fails if one of them has not completed.
        """
        with self._steps.call(StepKind.JOBS, name) as name:
            return self._steps.wait_for_jobs(name, prepared_or_results, always)

    def wait_for_event(self, name: str, timeout: timedelta | float | None = None) -> Any:
        """Give up the slot until `send_event` brings a payload, or else raise `EventTimeout`."""
        with self._steps.call(StepKind.EVENT, name) as name:
            return self._steps.wait_for_event(name, timeout)

    async def astep(self, name: str, fn: Callable[[], object], atomic: bool = False) -> Any:
        """Do what `step` does with a coroutine function or, with `atomic`, with a plain one."""
        with self._steps.call(StepKind.STEP, name) as name:
            return await self._steps.astep(name, fn, atomic)

    async def asleep(self, name: str, until: timedelta | float | datetime) -> None:
        with self._steps.call(StepKind.SLEEP, name) as name:
            await sync_to_async(self._steps.sleep)(name, until)

    async def await_for_jobs(
        self, name: str, prepared_or_results: Iterable[PreparedOrResult], always: bool = False
    ) -> list[TaskResult[Any, Any]]:
        with self._steps.call(StepKind.JOBS, name) as name:
            return await sync_to_async(self._steps.wait_for_jobs)(name, prepared_or_results, always)

    async def await_for_event(self, name: str, timeout: timedelta | float | None = None) -> Any:
        with self._steps.call(StepKind.EVENT, name) as name:
            return await sync_to_async(self._steps.wait_for_event)(name, timeout)
