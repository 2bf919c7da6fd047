"""The rules for the order of a task's steps.

Each of them keeps out a task whose next attempt could take another path than this one, or could
find a record that does not say what happened.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from jobs.attempt.steps import arguments
from jobs.attempt.steps.exits import Exit, Refuse
from jobs.exceptions import EventTimeout, InvalidStep
from jobs.store.states import StepKind

WHOLE_TASK = ""  # This is the name of the one step of a task with `atomic=True`.


class Call(NamedTuple):
    """One step or wait, as the task has called it."""

    kind: StepKind
    name: str

    @property
    def identity(self) -> tuple[bool, str]:
        """Events have names of their own. All else shares one set of names."""
        return self.kind == StepKind.EVENT, self.name


class Guard:
    """Owns what one run of the task has called so far, and how that run has to end."""

    def __init__(self) -> None:
        self.exit: Exit | None = None
        self.failed: Call | None = None  # It has raised, and has not been called again since.
        self._error: BaseException | None = None  # What it has raised.
        self._done: set[tuple[bool, str]] = set()
        self._open: Call | None = None
        self._lock = threading.Lock()  # A task may hand its job to other threads.

    @contextmanager
    def call(self, kind: StepKind, name: object) -> Iterator[str]:
        with self._exits_kept():
            call = Call(kind, arguments.check_name(name))
            with self._opened(call):
                yield call.name

    @contextmanager
    def whole_task(self) -> Iterator[None]:
        with self._exits_kept(), self._opened(Call(StepKind.STEP, WHOLE_TASK)):
            yield

    def overrules(self, error: BaseException) -> bool:
        """Return whether the exit decides the attempt's outcome, and not the error that came out.

        An error that a `finally` block raises on the way out does count, except after a refusal.
        """
        if isinstance(error, BaseExceptionGroup):  # As from a TaskGroup.
            return any(map(self.overrules, error.exceptions))
        return isinstance(error, Exit) or isinstance(self.exit, Refuse)

    def raise_exit(self) -> None:
        """Raise the exit again, if there has been one. The task may have caught it."""
        if self.exit:
            raise self.exit

    @contextmanager
    def _exits_kept(self) -> Iterator[None]:
        self.raise_exit()
        try:
            yield
        except InvalidStep as error:
            self.exit = self.exit or Refuse(error)
            raise self.exit from None
        except Exit as exit:
            self.exit = self.exit or exit
            raise

    @contextmanager
    def _opened(self, call: Call) -> Iterator[None]:
        with self._lock:
            self._check(call)
            self._open, self.failed, self._error = call, None, None
        try:
            yield
        except BaseException as error:
            if isinstance(error, EventTimeout) and call.kind == StepKind.EVENT:
                self._done.add(call.identity)  # Every attempt will get this, so it may be caught.
            else:
                self.failed, self._error = call, error
            raise
        else:
            self._done.add(call.identity)
        finally:
            self._open = None

    def _check(self, call: Call) -> None:
        name = call.name
        if self._open and self._open.name == WHOLE_TASK:
            raise InvalidStep(
                f"{name!r} was called in a task with atomic=True, which is one step as a whole. "
                "Take atomic=True off the task, and write step(name, function, atomic=True)."
            )
        if self._open:
            raise InvalidStep(
                f"{name!r} was called inside the step {self._open.name!r}, or beside it. Call it "
                "after that step has returned. For work in parallel, use wait_for_jobs."
            )
        if self.failed and self.failed != call:
            remedy = (
                "Give that wait always=True, and look at the results."
                if self.failed.kind == StepKind.JOBS
                else "Catch it inside the step's function, and return a value."
            )
            raise InvalidStep(
                f"{name!r} was called after the step {self.failed.name!r} had raised "
                f"{type(self._error).__name__}. An error is not recorded, so a later attempt could "
                f"take another path. {remedy}"
            ) from self._error
        if call.identity in self._done:
            raise InvalidStep(
                f"The name {name!r} was used twice in one run, so a later attempt could not tell "
                f'the two apart. Give each a name of its own, such as f"{name} {{number}}".'
            )
