"""The site's settings, with tasks that can be enqueued from the admin."""

from eventail.settings import *  # noqa: F403
from eventail.settings import TASKS

TASKS["default"]["OPTIONS"]["ADMIN_TASKS"] = ["tests.jobs.admin.enqueue.tasks.*"]
