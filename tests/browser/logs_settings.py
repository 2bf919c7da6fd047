"""The site's settings, with `KEEP_LOGS`."""

from eventail.settings import *  # noqa: F403
from eventail.settings import TASKS

TASKS["default"]["OPTIONS"]["KEEP_LOGS"] = "INFO"
