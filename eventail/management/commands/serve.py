"""`manage.py serve`: the command that runs the site."""

import logging
import signal
import sys
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError
from django.db import connections

from eventail.startup import migrate, wait_for_database
from eventail.webserver import WebServer

logger = logging.getLogger("eventail.serve")


class Command(BaseCommand):
    """Waits for the database, migrates it, then hands the process over to gunicorn."""

    help = "Apply migrations, then serve the site on PORT with the built-in worker beside it."

    def handle(self, *args: Any, **options: Any) -> None:
        # A worker will not start unless the pool size covers its concurrency, here 1, plus 2.
        if not settings.WORKER_DISABLE_BUILT_IN and settings.POSTGRES_POOL_SIZE < 3:
            raise CommandError(
                "POSTGRES_POOL_SIZE must be 3 or more for the built-in worker, "
                "for example POSTGRES_POOL_SIZE=10"
            )
        # Until gunicorn installs its own handlers, these signals end the command without a
        # traceback.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: sys.exit())
        wait_for_database()
        migrate()
        # Gunicorn forks the web processes from this one, and they must not share a connection.
        connections.close_all()
        logger.info("Serving %s", settings.FRONTEND_BASE_URL)
        WebServer().run()
