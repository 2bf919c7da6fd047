"""The sessions app's configuration."""

from django.apps import AppConfig


class SessionsConfig(AppConfig):
    """Gives the app its own label, because django.contrib.sessions already has "sessions"."""

    name = "eventail.sessions"
    label = "event_sessions"
    verbose_name = "Sessions"
