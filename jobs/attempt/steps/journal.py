"""A job's recorded steps as one attempt knows them, and the adding of new ones."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Protocol, TypeVar

from django.core.exceptions import SynchronousOnlyOperation
from django.db import InterfaceError, OperationalError, connections
from psycopg.errors import SerializationFailure
from psycopg.pq import TransactionStatus

from jobs.attempt.outcomes import StopReason
from jobs.attempt.steps.exits import HandBack
from jobs.exceptions import InvalidStep
from jobs.store import step_transactions, steps
from jobs.store.connection import CallerConnection
from jobs.store.events import EventEnding
from jobs.store.rows import JobRow
from jobs.store.states import StepKind
from jobs.store.steps import NewStep, Recorded, StepRow

T = TypeVar("T")

# Each attempt reads all of a job's steps, so there have to be limits.
MOST_STEPS = 10_000
MOST_BYTES = 32 * 2**20
MOST_CONFLICTS = 4


class Attempt(Protocol):
    """What steps need of the attempt that they run in."""

    job: JobRow

    @property
    def stop_reason(self) -> StopReason | None:
        """Why the worker has asked the job to stop, if it has."""

    @property
    def outer_blocks(self) -> Mapping[str, int]:
        """For each database, how many atomic blocks belong to a test and not to the task."""

    def restart_counts(self) -> None:
        """Take note that the job's failures and crashes no longer count."""

    def report_progress(self, progress: str) -> None: ...


class Journal:
    """Owns the attempt's copy of the job's records, which it reads in one query when first asked.

    After an error it cannot know whether a record has been committed, and so reads them again.
    """

    def __init__(self, attempt: Attempt) -> None:
        self.job_id = attempt.job.id
        self.own_error: BaseException | None = None  # As against an error of the task's code.
        self.committed_result: str | None = None  # That of a task with `atomic=True`.
        self._attempt, self._claim = attempt, (attempt.job.id, attempt.job.claim)
        self._rows: dict[tuple[str, str], StepRow] = {}
        self._is_up_to_date = False
        self._bytes = 0
        self._has_recorded = self._is_cancelled = self._has_had_conflict = False
        self._in_transaction = False
        self._after_commit: Callable[[], None] | None = None  # It is set while a record is open.

    @property
    def must_hold_progress(self) -> bool:
        return self._in_transaction and self._has_had_conflict

    def at_hand(self, kind: StepKind, name: str) -> StepRow | None:
        return self._rows.get((kind, name))

    def values_at_hand(self) -> list[tuple[str, str]]:
        """Return the name and the JSON of each step's value and each event's payload."""
        return [
            (row.name, text)
            for row in list(self._rows.values())
            if row.kind != StepKind.JOBS and (text := row.event.payload if row.event else row.value)
        ]

    def find(self, kind: StepKind, name: str) -> StepRow | None:
        return self._read().get((kind, name))

    def check_new_step(self, name: str) -> None:
        """Raise unless the task may begin a step that has no record."""
        self.check_no_transaction(repr(name))
        self.hand_back_if_cancelled()
        if reason := self._attempt.stop_reason:
            raise HandBack(reason)
        if len(self._read()) >= MOST_STEPS:
            raise InvalidStep(
                f"{name!r} is one more than the {MOST_STEPS:,} steps that a job may have. Do more "
                "in each step, or enqueue a new job for the rest of the work."
            )

    def check_no_transaction(self, what: str) -> None:
        """A record would roll back with that transaction, and a wait would roll it back."""
        with self.own_errors():
            own = CallerConnection().wrapper
            own.ensure_connection()
        outer = self._attempt.outer_blocks
        # Only the driver knows of a transaction that the task has begun with its own BEGIN.
        is_idle = own.connection.info.transaction_status == TransactionStatus.IDLE
        is_open = not outer.get(own.alias) and not (is_idle and own.get_autocommit())
        if is_open or any(
            len(each.atomic_blocks) > outer.get(each.alias, 0)
            for each in connections.all(initialized_only=True)
        ):
            raise InvalidStep(
                f"{what} was called inside an open transaction, of the task or of a middleware. "
                "Call it outside of the atomic block. For writes that belong together, write "
                "step(name, function, atomic=True)."
            )

    def check_room(self, name: str, size: int) -> None:
        if self._bytes + size > MOST_BYTES:
            raise InvalidStep(
                f"With {name!r}, the values of the job's steps would be larger than 32 MiB. Keep "
                "large data in a table or a file, and return its id."
            )

    def hand_back_if_cancelled(self) -> None:
        """The latest record has seen a cancel, of which the worker may not have heard yet."""
        if self._is_cancelled:
            raise HandBack("cancel")

    def record(self, step: NewStep) -> StepRow:
        self.check_room(step.name, _size(step.value))
        return self._write(
            lambda db: steps.record(db, self._claim, step, is_first=not self._has_recorded)
        )

    def finish_wait(self, wait: StepRow, value: str) -> StepRow:
        self.check_room(wait.name, _size(value) - _size(wait.value))
        is_first = not self._has_recorded
        return self._write(
            lambda db: steps.finish_wait(db, self._claim, wait, value, is_first=is_first)
        )

    def note_event(self, wait: StepRow, event: EventEnding) -> None:
        self.check_room(wait.name, _size(event.payload))
        self._keep(wait._replace(event=event))

    def record_result(self, result: str) -> None:
        """Call this inside `atomically`."""
        with self.own_errors():
            if not steps.record_result(CallerConnection(), self._claim, result):
                raise HandBack("lost")
        self._after_commit = lambda: setattr(self, "committed_result", result)

    def atomically(self, work: Callable[[], T]) -> T:
        """Call a function that ends with a record, in a transaction."""
        return self._despite_conflicts(lambda: self._in_one_transaction(work))

    @contextmanager
    def own_errors(self) -> Iterator[None]:
        """Surround the queue's own statements, about whose errors `retry_on` is not asked."""
        try:
            yield
        except SynchronousOnlyOperation:
            raise InvalidStep(
                "An async def task cannot call step, sleep, wait_for_jobs or wait_for_event. "
                "Await astep, asleep, await_for_jobs or await_for_event instead."
            ) from None
        except (OperationalError, InterfaceError) as error:
            self.own_error = error
            raise

    def _read(self) -> dict[tuple[str, str], StepRow]:
        if not self._is_up_to_date:
            with self.own_errors():
                rows = steps.read(CallerConnection(), self.job_id)
            self._rows = {(row.kind, row.name): row for row in rows}
            self._bytes = sum(map(_size_of_row, rows))
            self._is_up_to_date = True
        return self._rows

    def _keep(self, row: StepRow) -> None:
        before = self._rows.get((row.kind, row.name))
        self._bytes += _size_of_row(row) - (_size_of_row(before) if before else 0)
        self._rows[row.kind, row.name] = row

    def _write(self, statement: Callable[[CallerConnection], Recorded | None]) -> StepRow:
        def send() -> Recorded | None:
            with self.own_errors():
                return statement(CallerConnection())

        self._is_up_to_date = False
        if not (recorded := send() if self._in_transaction else self._despite_conflicts(send)):
            raise HandBack("lost")
        self._is_cancelled = recorded.cancel_requested

        def after_commit() -> None:
            self._keep(recorded.row)
            self._is_up_to_date = True
            if not self._has_recorded:
                self._has_recorded = True
                self._attempt.restart_counts()

        if self._in_transaction:
            self._after_commit = after_commit
        else:
            after_commit()
        return recorded.row

    def _in_one_transaction(self, work: Callable[[], T]) -> T:
        db = CallerConnection()
        self._in_transaction = True
        try:
            with ExitStack() as transaction:
                with self.own_errors():
                    transaction.enter_context(db.atomic())
                    step_transactions.label(db, self._claim)
                # This goes ahead of the task's own hooks, which may raise or crash.
                db.on_commit(self._on_commit)
                value = work()
                self._commit(transaction)
            self._on_commit()  # Inside a test's transaction, Django has not called it.
        finally:
            self._in_transaction, self._after_commit = False, None
        return value

    def _commit(self, transaction: ExitStack) -> None:
        try:
            transaction.close()
        except (OperationalError, InterfaceError) as error:
            if self._after_commit:  # Otherwise it has committed, and a task's hook has raised.
                self.own_error = error
            raise

    def _on_commit(self) -> None:
        after_commit, self._after_commit = self._after_commit, None
        if after_commit:
            after_commit()

    def _despite_conflicts(self, write: Callable[[], T]) -> T:
        """Under REPEATABLE READ, the fence fails if the job's row has changed since the snapshot.

        The worker changes it whenever it writes the job's progress, so that is then held back.
        """
        for _ in range(MOST_CONFLICTS):
            try:
                return write()
            except OperationalError as error:
                is_conflict = isinstance(error.__cause__, SerializationFailure)
                if not is_conflict or error is not self.own_error:
                    raise
                self._has_had_conflict = True
        return write()


def _size(text: str | None) -> int:
    return len(text.encode()) if text else 0


def _size_of_row(row: StepRow) -> int:
    return _size(row.value) + _size(row.event.payload if row.event else None)
