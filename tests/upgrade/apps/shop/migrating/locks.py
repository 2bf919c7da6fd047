"""Finds the statements of a migration that would hold up enqueues on a large queue.

It counts rows and does not measure time, so its verdict is the same on any machine. Around each
statement, and inside its transaction, it asks PostgreSQL which locks the transaction holds and
how many rows it has read and written.
"""

import re
from collections import Counter
from contextlib import nullcontext

from django.db import connection
from psycopg.pq import TransactionStatus

from shop.migrating.steps import is_between_transactions, migrate

# As many rows as PostgreSQL handles in a moment. The tests' tables all hold more.
MOST_ROWS = 10_000

WRITTEN_BY_ENQUEUES = ["jobs_job", "jobs_dependency", "jobs_submission"]
BLOCKS_INSERTS = ["ShareLock", "ShareRowExclusiveLock", "ExclusiveLock", "AccessExclusiveLock"]

# These cannot be put in a transaction. Of them only VACUUM FULL blocks inserts, and `_storage`
# finds that.
RUNS_BY_ITSELF = re.compile(r"\bCONCURRENTLY\b|^\s*(VACUUM|BEGIN)\b", re.IGNORECASE)


def faults():
    """Migrate, and return a sentence for each statement that would hold up enqueues."""
    watcher = LockWatcher()
    with connection.cursor() as cursor:
        # The rows that a parallel worker reads would not be counted for this connection.
        cursor.execute("SET max_parallel_workers = 0")
    with connection.execute_wrapper(watcher):
        migrate()
    return watcher.faults


class LockWatcher:
    """A wrapper for `execute_wrapper`. It owns the current transaction's totals, and the faults."""

    def __init__(self):
        self.faults = []
        self._totals = Counter()

    def __call__(self, execute, sql, params, many, context):
        if connection.connection.info.transaction_status == TransactionStatus.INERROR:
            return execute(sql, params, many, context)
        if is_between_transactions():
            self._totals.clear()
        watch = self._watch_storage if RUNS_BY_ITSELF.search(sql) else self._watch_rows
        return watch(sql, lambda: execute(sql, params, many, context))

    def _watch_storage(self, sql, run):
        before = _storage()
        result = run()
        if _storage() != before:
            self.faults.append(f"rewrites a table under a lock that stops enqueues: {sql}")
        return result

    def _watch_rows(self, sql, run):
        # A statement that commits by itself would give up its locks before they could be seen.
        with connection.connection.transaction() if connection.get_autocommit() else nullcontext():
            read_before, written_before = _row_counts()
            result = run()
            read, written = _row_counts()
            if _blocks_enqueues():
                self._add(
                    "reads {:,} rows under a lock that stops enqueues", read - read_before, sql
                )
        # A duplicate of a unique job waits for that job's row, and workers pass locked rows over.
        self._add("locks {:,} jobs in one transaction", written - written_before, sql)
        return result

    def _add(self, fault, rows, sql):
        before = self._totals[fault]
        self._totals[fault] += rows
        if before <= MOST_ROWS < self._totals[fault]:
            self.faults.append(f"{fault.format(self._totals[fault])}: {sql}")


def _ask(sql, *params):
    """On psycopg's own connection, so that the question does not pass through the watcher."""
    return connection.connection.execute(sql, params).fetchone()


def _row_counts():
    """Rows read from any table or index, and jobs written. Only their differences have meaning."""
    return _ask(
        """
        SELECT
            sum(pg_stat_get_xact_tuples_returned(oid))::bigint,
            pg_stat_get_xact_tuples_updated('jobs_job'::regclass)
                + pg_stat_get_xact_tuples_deleted('jobs_job'::regclass)
        FROM pg_class WHERE relnamespace = 'public'::regnamespace
        """
    )


def _blocks_enqueues():
    return _ask(
        "SELECT count(*) > 0 FROM pg_locks"
        " WHERE pid = pg_backend_pid() AND relation::regclass::text = ANY(%s) AND mode = ANY(%s)",
        WRITTEN_BY_ENQUEUES,
        BLOCKS_INSERTS,
    )[0]


def _storage():
    """The files that hold the tables. A table that is rewritten gets a new one."""
    return _ask(
        "SELECT array_agg(pg_relation_filenode(name::regclass)) FROM unnest(%s::text[]) AS name",
        WRITTEN_BY_ENQUEUES,
    )
