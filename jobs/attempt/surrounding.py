"""Calling a task inside the middleware's `around_attempt`."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

from django.db import connections

from jobs.attempt.current import CurrentJob
from jobs.conf.caching import cache_until_tasks_setting_changes
from jobs.definition.middleware import bound_methods

AroundAttempt = Callable[[CurrentJob], object]


@cache_until_tasks_setting_changes
def around_attempt_methods() -> list[AroundAttempt]:
    return bound_methods("around_attempt")


def call_inside(methods: Sequence[AroundAttempt], job: CurrentJob, call: Callable[[], Any]) -> Any:
    """A middleware may raise an error of its own in place of the one from within, but not none."""
    if not methods:
        return call()
    if not isinstance(manager := methods[0](job), AbstractContextManager):
        name = getattr(methods[0], "__qualname__", "around_attempt")
        raise TypeError(f"{name} must return a context manager, not {manager!r:.80}.")
    with manager:
        try:
            return call_inside(methods[1:], job, call)
        except BaseException as error:
            swallowed = error
            raise
    raise swallowed


def show_to_coroutine(wrappers: Sequence[Any]) -> None:
    """Call this in a task's coroutine, with the connections of the thread that waits for it.

    The coroutine's queries go back to that thread by themselves. This lets it also read what a
    middleware has put on the connection, such as `connection.tenant`.
    """
    for wrapper in wrappers:
        connections[wrapper.alias] = wrapper
