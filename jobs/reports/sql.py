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
def local_setting(name: str, value: str) -> Iterator[None]:
    """Changes a PostgreSQL setting for the block, which must only read: it is rolled back."""
    alias = queue_alias()
    with transaction.atomic(using=alias):
        fetch_all("SELECT set_config(%s, %s, true)", [name, value])
        yield
        # Without the rollback, the setting would last until the caller's own transaction ends.
        transaction.set_rollback(True, using=alias)


def without_jit() -> AbstractContextManager[None]:
    """Turns off JIT compilation for the block.

    The reports' queries look costly to the planner but run quickly, so compiling one would take
    longer than running it.
    """
    return local_setting("jit", "off")


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Raises `TimeLimitExceeded` if any one statement in the block takes longer than `seconds`."""
    milliseconds = max(seconds * 1000, 1)  # To PostgreSQL, 0 would mean no limit.
    try:
        with local_setting("statement_timeout", f"{milliseconds:.0f}"):
            yield
    except OperationalError as error:
        if isinstance(error.__cause__, QueryCanceled):
            raise TimeLimitExceeded from error
        raise
