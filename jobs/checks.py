"""System checks of the queue's settings."""

from django.conf import settings
from django.core.checks import Error
from django.db import connections

from jobs.conf.database import queue_alias
from jobs.conf.options import backend_aliases, read_options


def check_settings(**kwargs: object) -> list[Error]:
    aliases = backend_aliases()
    errors = [
        Error(f"TASKS[{alias!r}]: {fault}", id="jobs.E001")
        for alias in aliases
        for fault in read_options(settings.TASKS[alias].get("OPTIONS", {}))[1]
    ]
    if len(aliases) > 1:
        errors.append(
            Error(
                f"Only one alias in TASKS may use PostgresBackend, but {aliases} do.",
                hint="Keep one, and separate the work by queue_name.",
                id="jobs.E002",
            )
        )
    if aliases and (vendor := connections[queue_alias()].vendor) != "postgresql":
        errors.append(
            Error(
                f"The queue needs PostgreSQL, but the database {queue_alias()!r} is {vendor}.",
                id="jobs.E003",
            )
        )
    return errors
