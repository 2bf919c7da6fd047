"""Middleware that reports failed attempts to Sentry. It works with versions 2 and 3 of the SDK."""

from sentry_sdk.scope import add_global_event_processor

from jobs.contrib.sentry._events import drop_workers_line_about_failure
from jobs.contrib.sentry._middleware import SentryMiddleware

__all__ = ["SentryMiddleware"]

# This is done at import, because the supervisor imports the middleware but makes no instance of it.
add_global_event_processor(drop_workers_line_about_failure)
