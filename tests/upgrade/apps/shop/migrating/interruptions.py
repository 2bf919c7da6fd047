"""Kills `migrate` at each point where that leaves work half done, and runs it again.

PostgreSQL rolls an atomic migration back, so the points all lie in migrations with
`atomic = False`: after each step, and in the middle of each concurrent change to an index.
"""

import itertools
import os
import traceback
from contextlib import contextmanager, suppress

import psycopg
from django.db import DatabaseError, OperationalError, connection
from django.db.migrations.executor import MigrationExecutor

from shop import schema
from shop.migrating.steps import AfterEachStep, migrate

KILLED = 9


def faults():
    """A sentence for each point after which a second run fails, or ends with another schema."""
    with _on_a_copy():
        migrate()
        expected = schema.definitions(_query)
    found = []
    for point in itertools.count(1):
        with _on_a_copy():
            if not _migrate_until_killed(point):
                return found
            try:
                migrate()
            except DatabaseError as error:
                found.append(f"killed at point {point}, it then fails: {error}")
            else:
                if differences := sorted(schema.definitions(_query) ^ expected):
                    found.append(f"killed at point {point}, it then differs in: {differences}")


def _query(sql):
    with connection.cursor() as cursor:
        cursor.execute(sql)
        return cursor.fetchall()


def _connect(database):
    return psycopg.connect(os.environ["DATABASE_URL"], dbname=database, autocommit=True)


@contextmanager
def _on_a_copy():
    original = connection.settings_dict["NAME"]
    copy = f"{original}_copy"
    connection.close()
    with _connect("postgres") as server:
        server.execute(f"CREATE DATABASE {copy} TEMPLATE {original}")
    connection.settings_dict["NAME"] = copy
    try:
        yield
    finally:
        connection.close()
        connection.settings_dict["NAME"] = original
        with _connect("postgres") as server:
            server.execute(f"DROP DATABASE {copy} (FORCE)")


def _migrate_until_killed(point):
    """False if there are fewer points. It forks, so that no `finally` block can tidy up."""
    if (pid := os.fork()) == 0:
        try:
            Killer(point).migrate()
            os._exit(0)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert code in (0, KILLED), "The migration failed before it was interrupted."
    return code == KILLED


class Killer:
    """Migrates, counts the points that it passes, and ends the process at the chosen one."""

    def __init__(self, point):
        self._points_left = point

    def migrate(self):
        executor = MigrationExecutor(connection, self._on_progress)
        executor.migrate(executor.loader.graph.leaf_nodes())

    def _on_progress(self, action, migration=None, fake=False):
        if action == "apply_start" and not migration.atomic:
            connection.execute_wrappers = [AfterEachStep(self._after_step), self._around_statement]
        elif action == "apply_success":
            connection.execute_wrappers = []

    def _has_arrived(self):
        self._points_left -= 1
        return self._points_left == 0

    def _after_step(self):
        if self._has_arrived():
            os._exit(KILLED)

    def _around_statement(self, execute, sql, params, many, context):
        if "CONCURRENTLY" not in sql.upper() or not self._has_arrived():
            return execute(sql, params, many, context)
        # Such a statement commits an invalid index, and then waits for the table's writers.
        # One that never ends keeps it there until it gives up.
        with _connect(connection.settings_dict["NAME"]) as writer, writer.transaction():
            tables = writer.execute("SELECT relid::regclass::text FROM pg_stat_user_tables")
            writer.execute(f"LOCK {', '.join(name for (name,) in tables)} IN ROW EXCLUSIVE MODE")
            connection.connection.execute("SET lock_timeout = '10ms'")
            with suppress(OperationalError):
                execute(sql, params, many, context)
            os._exit(KILLED)
