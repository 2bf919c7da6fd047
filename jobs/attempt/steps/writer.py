"""Getting a record committed: in a transaction or without one, through conflicts and outages."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import TypeVar

from django.core.exceptions import SynchronousOnlyOperation
from django.db import IntegrityError, InterfaceError, OperationalError, connections
from psycopg.errors import SerializationFailure
from psycopg.pq import TransactionStatus

from jobs.attempt.steps.exits import HandBack
from jobs.exceptions import InvalidStep
from jobs.store import step_transactions
from jobs.store.connection import CallerConnection
from jobs.store.rows import ClaimKey

logger = logging.getLogger("jobs")

T = TypeVar("T")

MOST_CONFLICTS = 4
RECONNECT_FOR, RECONNECT_DELAY = 300.0, 0.25


class Writer:
    """Owns the transaction of the atomic step that is under way, if there is one."""

    def __init__(self, attempt: ClaimKey, outer_blocks: Mapping[str, int]) -> None:
        self.own_error: BaseException | None = None  # As against an error of the task's code.
        self._attempt, self._outer_blocks = attempt, outer_blocks
        self._in_transaction = self._has_had_conflict = False
        self._awaiting_commit: Callable[[], None] | None = None

    @property
    def must_hold_progress(self) -> bool:
        return self._in_transaction and self._has_had_conflict

    def check_no_transaction(self, what: str) -> None:
        """A record would roll back with that transaction, and a wait would roll it back."""
        with self.own_errors():
            own = CallerConnection().wrapper
            own.ensure_connection()
        outer = self._outer_blocks
        # Only the driver knows of a transaction that the task has begun with its own BEGIN.
        status = own.connection.info.transaction_status
        has_begun = status in (TransactionStatus.INTRANS, TransactionStatus.INERROR)
        is_open = not outer.get(own.alias) and (has_begun or not own.get_autocommit())
        if is_open or any(
            len(each.atomic_blocks) > outer.get(each.alias, 0)
            for each in connections.all(initialized_only=True)
        ):
            raise InvalidStep(
                f"{what} was called inside an open transaction, of the task or of a middleware. "
                "Call it outside of the atomic block. For writes that belong together, write "
                "step(name, function, atomic=True)."
            )

    def write(
        self, record: Callable[[CallerConnection], T | None], on_commit: Callable[[T], None]
    ) -> T:
        """Send a record, which returns None if it did not pass the fence."""

        def send() -> T:
            with self.own_errors():
                if not (answer := record(CallerConnection())):
                    raise HandBack("lost")
            return answer

        if self._in_transaction:
            answer = send()
            self._awaiting_commit = lambda: on_commit(answer)
            return answer
        try:
            answer = self._despite_conflicts(send)
        except (OperationalError, InterfaceError):
            if not _is_disconnected() or self._outer_blocks.get(CallerConnection().wrapper.alias):
                raise
            self._send_on_new_connection(send)
            # The new session lacks whatever a middleware has set, so the task must not go on in it.
            raise HandBack(None) from None
        on_commit(answer)
        return answer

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

    def _send_on_new_connection(self, send: Callable[[], object]) -> None:
        """The step's work is done, and would be done again if its record were given up."""
        line = "Job %s has lost its connection, and reconnects to record a step."
        logger.warning(line, self._attempt[0])
        give_up_at = time.monotonic() + RECONNECT_FOR
        while True:
            CallerConnection().wrapper.close()
            try:
                with suppress(IntegrityError):  # It was written, and only the reply was lost.
                    send()
                return
            except (OperationalError, InterfaceError):
                if time.monotonic() > give_up_at:
                    raise
            time.sleep(RECONNECT_DELAY)

    def _in_one_transaction(self, work: Callable[[], T]) -> T:
        db = CallerConnection()
        self._in_transaction = True
        try:
            with ExitStack() as transaction:
                with self.own_errors():
                    transaction.enter_context(db.atomic())
                    step_transactions.label(db, self._attempt)
                # This goes ahead of the task's own hooks, which may raise or crash.
                db.on_commit(self._announce_commit)
                value = work()
                self._commit(transaction)
            self._announce_commit()  # Inside a test's transaction, Django has not called it.
        finally:
            self._in_transaction, self._awaiting_commit = False, None
        return value

    def _commit(self, transaction: ExitStack) -> None:
        try:
            transaction.close()
        except (OperationalError, InterfaceError) as error:
            if self._awaiting_commit:  # Otherwise it has committed, and a task's hook has raised.
                self.own_error = error
            raise

    def _announce_commit(self) -> None:
        on_commit, self._awaiting_commit = self._awaiting_commit, None
        if on_commit:
            on_commit()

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


def _is_disconnected() -> bool:
    connection = CallerConnection().wrapper.connection
    return connection is None or connection.closed
