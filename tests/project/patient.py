"""Settings for workers that take no pause of a busy machine for a long lock or a deaf task."""

from jobs.worker.supervisor import limit_keys, stopping
from tests.project.settings import *  # noqa: F403

limit_keys.LONG_LOCK = 30
stopping.THROW_AFTER["cancel"] = stopping.KILL_AFTER - 2
