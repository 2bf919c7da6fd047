"""What goes into the pipeline."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import uuid_utils

from jobs.definition.tasks_api import Task


class NewJob:
    """One call of a task, on its way to becoming a row."""

    __slots__ = ("arguments", "caller", "fair_key", "id", "meta", "scope", "task", "upstream")

    is_tick = False

    def __init__(self, task: Task[..., Any], arguments: str, caller: str = "") -> None:
        # A UUID of version 7 starts with the time, so new rows go to the end of the primary key.
        self.id = str(uuid_utils.uuid7())
        self.task = task
        self.arguments = arguments  # As `jobs.store.payload.encode_arguments` writes them.
        self.meta: str | None = None  # As `encode_meta` writes it.
        self.fair_key: str | None = None  # The middleware's. The task's own option goes before it.
        # A unique job is a duplicate only of a job with the same HTTP caller and the same scope.
        self.caller = caller
        self.scope = ""
        # For each job that this one waits for, its id and the `always` that was given to `after`.
        # The id is None for a job of another backend.
        self.upstream: Sequence[tuple[str | None, bool]] = ()


class Tick(NewJob):
    """The call that the leader makes when a schedule is due."""

    is_tick = True

    # The leader may build the row beforehand, so that key functions run outside its transaction.
    row: dict[str, Any] | None = None
