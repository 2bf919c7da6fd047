"""What each environment variable does to the site's settings."""

import importlib
import os
import sys
from unittest import mock

from django.conf import global_settings

# Django and its libraries fix the names of these settings. The site may rename any of its own.
FIXED = {*dir(global_settings), "TASKS", "ANYMAIL", "CORS_ALLOWED_ORIGINS"}


def effects(base, values):
    """Statements about each variable: the settings that it changes when it alone is added."""
    defaults = _settings_with(base)
    for name, given in values.items():
        for path, value in _settings_with(base | {name: given}).items():
            if defaults.get(path) != value:
                setting = path if path.split(".")[0] in FIXED else "a setting of the site"
                yield f"{name}={given} sets {setting} to {value}"


def _settings_with(variables):
    """Import the settings anew, and return the text of each value by its dotted path."""
    for module in [name for name in sys.modules if name.startswith("eventail.settings")]:
        del sys.modules[module]
    with mock.patch.dict(os.environ, variables, clear=True):
        settings = vars(importlib.import_module("eventail.settings"))
    return dict(_leaves({name: value for name, value in settings.items() if name.isupper()}))


def _leaves(values, prefix=""):
    for name, value in values.items():
        if type(value).__module__ == "botocore.config":
            value = {"s3": value.s3}
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{name}.")
        else:
            yield prefix + name, str(value)
