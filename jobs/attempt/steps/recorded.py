"""The steps of a running job."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from jobs.attempt.steps import arguments, awaiting
from jobs.attempt.steps.base import Steps
from jobs.attempt.steps.exits import Suspend
from jobs.attempt.steps.guard import WHOLE_TASK, Guard
from jobs.attempt.steps.journal import Attempt, Journal
from jobs.definition.tasks_api import TaskResult
from jobs.exceptions import EventTimeout, InvalidStep, UnstorableValue
from jobs.store import events
from jobs.store.connection import CallerConnection
from jobs.store.payload import decode, encode_result
from jobs.store.rows import Outcome
from jobs.store.states import StepKind
from jobs.store.steps import NewStep, StepRow


class RecordedSteps(Steps):
    """An attempt makes one of these when its task first uses a step."""

    def __init__(self, attempt: Attempt) -> None:
        self.guard, self.journal = Guard(), Journal(attempt)

    def call(self, kind: StepKind, name: object) -> AbstractContextManager[str]:
        return self.guard.call(kind, name)

    def sleep(self, name: str, until: object) -> None:
        sleep = self._find_or_record(arguments.new_sleep(name, until))
        if not sleep.is_over:
            raise Suspend(StepKind.SLEEP, name, sleep.due_at)

    def wait_for_jobs(self, name: str, jobs: object, always: bool) -> list[TaskResult[Any, Any]]:
        return awaiting.wait_for_jobs(self.journal, name, jobs, always)

    def wait_for_event(self, name: str, timeout: object) -> Any:
        wait = self._find_or_record(arguments.new_wait_for_event(name, timeout))
        if (event := wait.event) is None:
            with self.journal.writer.own_errors():
                event = events.end_wait_if_over(CallerConnection(), self.journal.job_id, name)
            if event is None:
                raise Suspend(StepKind.EVENT, name, wait.due_at)
            self.journal.note_event(wait, event)
        if event.payload is None:
            raise EventTimeout(f"The event {name!r} was not sent in time.")
        return decode(event.payload)

    def run_whole_task(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Call a task that has `atomic=True`. Its record is the job's own result."""

        def call_and_record() -> str:
            value = function(*args, **kwargs)
            self.guard.raise_exit()
            arguments.check_is_done("A task with atomic=True", value)
            try:
                result = encode_result(value)
            except UnstorableValue as error:
                raise InvalidStep(f"{error} The task's writes were rolled back.") from None
            self.journal.record_result(result)
            return result

        with self.guard.whole_task():
            self.journal.writer.check_no_transaction("A task with atomic=True")
            return decode(self._atomically(call_and_record))

    def complete_outcome(self, outcome: Outcome) -> Outcome:
        """Add what only the steps know: which one failed, and whether the task has committed."""
        failed = self.guard.failed
        if failed and failed.name != WHOLE_TASK and "error_type" in outcome:
            outcome["step_kind"], outcome["step_name"] = failed.kind.value, failed.name
        if (result := self.journal.committed_result) is not None:
            outcome["state"], outcome["result"] = "completed", result
        return outcome

    def _find_or_record(self, wait: NewStep) -> StepRow:
        if row := self.journal.find(wait.kind, wait.name):
            return row
        self.journal.check_new_step(wait.name)
        return self.journal.record(wait)

    def _value_at_hand(self, name: str) -> str | None:
        row = self.journal.at_hand(StepKind.STEP, name)
        return row.value if row else None

    def _begin_step(self, name: str) -> str | None:
        if row := self.journal.find(StepKind.STEP, name):
            return row.value
        self.journal.check_new_step(name)
        return None

    def _end_step(self, name: str, value: object, began_at: float) -> str:
        self.guard.raise_exit()
        text = arguments.encode_value(name, value)
        self.journal.record(NewStep(StepKind.STEP, name, text, time.monotonic() - began_at))
        return text

    def _atomically(self, work: Callable[[], str]) -> str:
        return self.journal.writer.atomically(work)
