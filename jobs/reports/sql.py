"""Runs the reports' SQL on the queue's database, under the PostgreSQL settings that it needs."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from django.db import OperationalError, connections, transaction
from psycopg.errors import QueryCanceled

from jobs.conf.database import queue_alias


class TimeLimitExceeded(Exception):
    """A query, or a series of them, took longer than it was allowed."""


def fetch_all(sql: str, parameters: Mapping[str, Any] | Sequence[Any] | None = None) -> list[Any]:
    with connections[queue_alias()].cursor() as cursor:
        cursor.execute(sql, parameters)
        return list(cursor.fetchall())


@contextmanager
def local_settings(**values: str) -> Iterator[None]:
    """Changes PostgreSQL's settings for the block, which must only read: it is rolled back."""
    alias = queue_alias()
    with transaction.atomic(using=alias):
        calls = ", ".join(["set_config(%s, %s, true)"] * len(values))
        fetch_all(f"SELECT {calls}", [part for pair in values.items() for part in pair])
        yield
        # Without the rollback, the settings would last until the caller's own transaction ends.
        transaction.set_rollback(True, using=alias)


def without_jit() -> AbstractContextManager[None]:
    """Turns off JIT compilation for the block.

    The reports' queries look costly to the planner but run quickly, so compiling one would take
    longer than running it.
    """
    return local_settings(jit="off")


def along_indexes() -> AbstractContextManager[None]:
    """Makes the block's queries walk an index, where they can stop early.

    The planner takes every key to be of average size, but one key may have most of the jobs.
    """
    return local_settings(jit="off", enable_seqscan="off", enable_bitmapscan="off")


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Raises `TimeLimitExceeded` if any one statement in the block takes longer than `seconds`."""
    milliseconds = max(seconds * 1000, 1)  # To PostgreSQL, 0 would mean no limit.
    try:
        with local_settings(statement_timeout=f"{milliseconds:.0f}"):
            yield
    except OperationalError as error:
        if isinstance(error.__cause__, QueryCanceled):
            raise TimeLimitExceeded from error
        raise
