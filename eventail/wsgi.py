"""The WSGI application. Only processes that answer requests import this."""

from pathlib import Path

from django.apps import apps
from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler

from eventail.cli import setup_django

# `serve` has set Django up already. A WSGI server that imports this module directly has not.
if not apps.ready:
    setup_django(Path.cwd())

# Only web processes get a connection pool. A pool reports a wrong password as a timeout, which
# would hide the real error from someone who runs a command.
settings.DATABASES["default"]["OPTIONS"]["pool"] = {
    "min_size": 1,
    "max_size": settings.POSTGRES_POOL_SIZE,
    "timeout": 10,
}

# `get_wsgi_application` would set Django up, and configure the logging, a second time.
application = WSGIHandler()
