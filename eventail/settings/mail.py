"""How email is sent: through a provider's API, over SMTP, or into files."""

import json
import os
import pkgutil
from contextlib import suppress

import anymail.backends
from django.core.exceptions import ValidationError
from django.core.validators import validate_email

from eventail.django_internals import bare_address
from eventail.settings import env
from eventail.settings.data import DATA_DIR

EMAIL_TIMEOUT = 30
EMAIL_RATE_LIMIT = env.rate("EMAIL_RATE_LIMIT")


def _sender() -> str:
    sender = env.text("EMAIL_SENDER") or "Eventail <eventail@localhost>"
    try:
        validate_email(bare_address(sender))
    except (ValueError, ValidationError):
        env.reject("EMAIL_SENDER", "one email address", '"Eventail <events@example.com>"')
    return sender


def _anymail_value(name: str) -> object:
    """Read an ANYMAIL_* variable: as a timeout, a boolean or JSON if it is one, else as text."""
    value = env.text(name) or ""
    if name.endswith("_TIMEOUT"):
        return env.seconds(name, EMAIL_TIMEOUT).total_seconds()
    if value.lower() in ("true", "false"):
        return env.boolean(name)
    if not value.startswith(("{", "[")):
        return value
    with suppress(ValueError):
        return json.loads(value)
    env.reject(name, "JSON when it starts with a bracket", """'{"key": "value"}'""", secret=True)


def _provider_backend(provider: str) -> str:
    modules = {module.name for module in pkgutil.iter_modules(anymail.backends.__path__)}
    providers = sorted(modules - {"base", "base_requests", "console", "test"})
    provider = provider.lower().replace("-", "_").replace(" ", "_")
    if provider not in providers:
        env.reject("EMAIL_PROVIDER", f"one of {', '.join(providers)}", "postmark")
    return f"anymail.backends.{provider}.EmailBackend"


DEFAULT_FROM_EMAIL = SERVER_EMAIL = _sender()
ANYMAIL = {"REQUESTS_TIMEOUT": EMAIL_TIMEOUT} | {
    name.removeprefix("ANYMAIL_"): _anymail_value(name)
    for name in os.environ
    if name.startswith("ANYMAIL_") and env.text(name)
}

EMAIL_HOST = env.text("EMAIL_SMTP_HOST") or ""
EMAIL_USE_SSL = env.boolean("EMAIL_SMTP_SECURE")
EMAIL_USE_TLS = env.boolean("EMAIL_SMTP_REQUIRE_TLS") and not EMAIL_USE_SSL
EMAIL_PORT = env.port("EMAIL_SMTP_PORT", 465 if EMAIL_USE_SSL else 587)
EMAIL_HOST_USER = env.text("EMAIL_SMTP_AUTH_USER") or ""
EMAIL_HOST_PASSWORD = env.password("EMAIL_SMTP_AUTH_PASS")
EMAIL_FILE_PATH = DATA_DIR / "mail"

if "/" in EMAIL_HOST or EMAIL_HOST.count(":") == 1:
    env.reject("EMAIL_SMTP_HOST", "a host's name alone", "smtp.example.com", secret=True)
env.require_if_any_set("EMAIL_SMTP_AUTH_USER", "eventail", ["EMAIL_SMTP_AUTH_PASS"])

if _provider := env.text("EMAIL_PROVIDER"):
    EMAIL_BACKEND = _provider_backend(_provider)
elif EMAIL_HOST:
    EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
else:
    env.require_if_any_set("EMAIL_SMTP_HOST", "smtp.example.com", ["EMAIL_SMTP_AUTH_USER"])
    EMAIL_BACKEND = "django.core.mail.backends.filebased.EmailBackend"
