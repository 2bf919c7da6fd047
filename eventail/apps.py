"""What every process of the site does when Django starts."""

from typing import Any

from django.apps import AppConfig
from django.conf import settings
from django.core import checks
from django.core.exceptions import ImproperlyConfigured

from eventail.embedded.server import PostgresError
from eventail.embedded.shared_server import SharedServer


class EventailConfig(AppConfig):
    """Registers the site's system check, and starts the embedded PostgreSQL if the site uses it."""

    name = "eventail"

    def ready(self) -> None:
        checks.register(check_persistence)
        if settings.EMBEDDED_DATABASE:
            try:
                SharedServer(settings.DATA_DIR).join()
            except PostgresError as error:
                raise ImproperlyConfigured(str(error)) from None


def check_persistence(**kwargs: Any) -> list[checks.CheckMessage]:
    """Warn an operator who expects JOB_PERSISTENCE_ENABLED=false to change something."""
    if settings.JOB_PERSISTENCE_ENABLED:
        return []
    message = "JOB_PERSISTENCE_ENABLED=false has no effect: jobs are always durable."
    return [checks.Warning(message, hint="Remove the variable.", id="eventail.W001")]
