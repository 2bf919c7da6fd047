"""What the queue needs of a project. Each function returns a sentence if that is missing."""

from django.apps import apps
from django.db import connections

from jobs.conf.database import queue_alias


def missing_app() -> str | None:
    if apps.is_installed("jobs"):
        return None
    return 'TASKS uses jobs.backend.PostgresBackend, so add "jobs" to INSTALLED_APPS.'


def missing_postgresql() -> str | None:
    """A project may keep the app installed on SQLite, and run its tasks on another backend."""
    wrapper = connections[queue_alias()]
    if wrapper.vendor == "postgresql":
        return None
    return f"The queue needs PostgreSQL, but the database {wrapper.alias!r} is {wrapper.vendor}."


def missing_migration(error: Exception) -> str | None:
    """A web process may have been started with new code before the database was migrated."""
    if getattr(error.__cause__, "sqlstate", None) not in ("42P01", "42703"):  # A table or a column.
        return None
    return "The queue's database is not up to date. Run `manage.py migrate`."
