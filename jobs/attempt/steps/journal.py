"""A job's recorded steps as one attempt knows them, and the adding of new ones."""

from collections.abc import Callable, Mapping
from typing import Protocol

from jobs.attempt.outcomes import StopReason
from jobs.attempt.steps.exits import HandBack
from jobs.attempt.steps.writer import Writer
from jobs.exceptions import InvalidStep
from jobs.store import steps
from jobs.store.connection import CallerConnection
from jobs.store.events import EventEnding
from jobs.store.payload import decode
from jobs.store.rows import JobRow
from jobs.store.states import StepKind
from jobs.store.steps import NewStep, Recorded, StepRow

# Each attempt reads all of a job's steps, so there have to be limits.
MOST_STEPS = 10_000
MOST_BYTES = 32 * 2**20


class Attempt(Protocol):
    """What steps need of the attempt that they run in."""

    job: JobRow

    @property
    def stop_reason(self) -> StopReason | None:
        """Why the worker has asked the job to stop, if it has."""

    @property
    def outer_blocks(self) -> Mapping[str, int]:
        """For each database, how many atomic blocks belong to a test and not to the task."""

    def on_recorded(self) -> None:
        """A record has committed, so the job's earlier failures and crashes no longer count."""

    def report_progress(self, progress: str) -> None: ...


class Journal:
    """Owns the attempt's copy of the job's records, which it reads in one query when first asked.

    After an error it cannot know whether a record has been committed, and so reads them again.
    """

    def __init__(self, attempt: Attempt) -> None:
        self.job_id = attempt.job.id
        self.committed_result: str | None = None  # That of a task with `atomic=True`.
        self._attempt, self._claim = attempt, (attempt.job.id, attempt.job.claim)
        self._rows: dict[tuple[str, str], StepRow] = {}
        self._is_up_to_date = False
        self._bytes = 0
        self._has_recorded = self._is_cancelled = False
        self.writer = Writer(self._claim, attempt.outer_blocks)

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
        self.writer.check_no_transaction(repr(name))
        self.hand_back_if_cancelled()
        if reason := self._attempt.stop_reason:
            raise HandBack(reason)
        if len(self._read()) >= MOST_STEPS:
            raise InvalidStep(
                f"{name!r} is one more than the {MOST_STEPS:,} steps that a job may have. Do more "
                "in each step, or enqueue a new job for the rest of the work."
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
        self.check_room(step.name, _size(step.kind, step.value))
        return self._write(
            lambda db: steps.record(db, self._claim, step, is_first=not self._has_recorded)
        )

    def finish_wait(self, wait: StepRow, value: str) -> StepRow:
        is_first = not self._has_recorded
        return self._write(
            lambda db: steps.finish_wait(db, self._claim, wait, value, is_first=is_first)
        )

    def note_event(self, wait: StepRow, event: EventEnding) -> None:
        self.check_room(wait.name, _size(wait.kind, event.payload))
        self._keep(wait._replace(event=event))

    def record_result(self, result: str) -> None:
        """Call this inside the writer's `atomically`."""

        def on_commit(_: object) -> None:
            self.committed_result = result

        self.writer.write(lambda db: steps.record_result(db, self._claim, result), on_commit)

    def _read(self) -> dict[tuple[str, str], StepRow]:
        if not self._is_up_to_date:
            with self.writer.own_errors():
                rows = steps.read(CallerConnection(), self.job_id)
            self._rows = {(row.kind, row.name): row for row in rows}
            self._bytes = sum(map(_size_of_row, rows))
            self._is_up_to_date = True
        return self._rows

    def _keep(self, row: StepRow) -> None:
        before = self._rows.get((row.kind, row.name))
        self._bytes += _size_of_row(row) - (_size_of_row(before) if before else 0)
        self._rows[row.kind, row.name] = row

    def _write(self, record: Callable[[CallerConnection], Recorded | None]) -> StepRow:
        self._is_up_to_date = False
        row, self._is_cancelled = self.writer.write(record, self._on_commit)
        return row

    def _on_commit(self, recorded: Recorded) -> None:
        self._keep(recorded.row)
        self._is_up_to_date = self._has_recorded = True
        self._attempt.on_recorded()


def _size(kind: str, value: str | None) -> int:
    """Of a wait for jobs, only their results count."""
    if value and kind == StepKind.JOBS:
        return int(decode(value).get("size", 0))
    return len(value.encode()) if value else 0


def _size_of_row(row: StepRow) -> int:
    return _size(row.kind, row.event.payload if row.event else row.value)
