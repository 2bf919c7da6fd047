"""What `serve` does before it listens: wait for the database, then migrate it."""

import logging
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from django.core.management import call_command
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor

from eventail.django_internals import new_connection

logger = logging.getLogger(__name__)

# The id of a PostgreSQL advisory lock. Every version must use the same, or a rolling deploy could
# migrate twice at once.
MIGRATION_LOCK_ID = int.from_bytes(b"eventail")


def wait_for_database() -> None:
    """Return once the database accepts a connection, however long that takes."""
    delay = 0.25
    while True:
        try:
            return connection.ensure_connection()
        except OperationalError as error:
            logger.warning("Waiting for the database: %s", " ".join(str(error).split()))
        time.sleep(delay)
        delay = min(2 * delay, 5)


def migrate() -> None:
    """Apply the migrations. Replicas that start together take turns, so only the first has work."""
    with migration_lock():
        executor = MigrationExecutor(connection)
        if plan := executor.migration_plan(executor.loader.graph.leaf_nodes()):
            logger.info("Applying %d migrations", len(plan))
        call_command("migrate", interactive=False, verbosity=0)


@contextmanager
def migration_lock() -> Iterator[None]:
    """Hold the lock that lets one replica migrate at a time.

    The lock belongs to a transaction, because behind PgBouncer a session-level lock would stay on a
    pooled connection after we have left it. That transaction needs a connection of its own, since
    the migrations commit as they go.
    """
    with closing(new_connection()) as lock_connection, lock_connection.cursor() as cursor:
        logged_wait = False
        # We try for the lock again and again instead of waiting in one statement. A waiting
        # statement holds a snapshot, and CREATE INDEX CONCURRENTLY in the other replica's migration
        # would wait for that snapshot, so each replica would wait for the other.
        while True:
            cursor.execute("BEGIN ISOLATION LEVEL READ COMMITTED")
            cursor.execute("SELECT pg_try_advisory_xact_lock(%s)", [MIGRATION_LOCK_ID])
            if cursor.fetchone() == (True,):
                break
            cursor.execute("ROLLBACK")
            if not logged_wait:
                logger.info("Waiting for another replica to finish migrating")
                logged_wait = True
            time.sleep(0.2)
        # This transaction is idle while the migrations run. The server must not end it for that.
        cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
        yield
        cursor.execute("ROLLBACK")
