"""Keeping what has been worked out from the `TASKS` setting, which a test may override."""

from collections.abc import Callable
from functools import cache
from typing import TypeVar

from django.core.signals import setting_changed

T = TypeVar("T")


def when_tasks_setting_changes(callback: Callable[[], object]) -> None:
    def receiver(setting: str, **kwargs: object) -> None:
        if setting == "TASKS":
            callback()

    setting_changed.connect(receiver, weak=False)


def cache_until_tasks_setting_changes(function: Callable[[], T]) -> Callable[[], T]:
    cached = cache(function)
    when_tasks_setting_changes(cached.cache_clear)
    return cached
