"""The base class of middleware, and the classes that the backend's option `MIDDLEWARE` names."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

from django.core.exceptions import ImproperlyConfigured
from django.utils.module_loading import import_string

from jobs.conf.caching import cache_until_tasks_setting_changes
from jobs.conf.options import unread_option
from jobs.definition.signatures import read_signature

if TYPE_CHECKING:
    from jobs.attempt.current import CurrentJob
    from jobs.definition.tasks_api import TaskResult
    from jobs.enqueuing.outgoing import OutgoingJob

METHODS = ("on_enqueue", "around_attempt", "on_failure")


class Middleware:
    """Code that runs for every job. Define the methods that you need.

    A process makes one instance, which all of its threads share.
    """

    def on_enqueue(self, job: OutgoingJob) -> None:
        """Set a job's `meta`, `scope` or `fair_key` before it is stored. Raise to refuse it."""

    def around_attempt(self, job: CurrentJob) -> AbstractContextManager[object]:
        """Return a context manager, inside which the task is called."""
        return nullcontext()

    def on_failure(self, result: TaskResult[Any, Any]) -> object:
        """Act on a job that has failed for good. This is called in a job of its own."""


@cache_until_tasks_setting_changes
def middleware_classes() -> dict[str, type[Middleware]]:
    """Return the classes by their paths, outermost first.

    Unlike other bad options, a bad one raises. Without its middleware, a job could run for the
    wrong tenant.
    """
    if fault := next(find_faults(), None):
        raise ImproperlyConfigured(fault)
    return {path: import_string(path) for path in unread_option("MIDDLEWARE", [])}


@cache_until_tasks_setting_changes
def middleware_instances() -> dict[str, Middleware]:
    """The supervisor does not call this, and so runs no middleware."""
    return {path: cls() for path, cls in middleware_classes().items()}


def defines(cls: type, method: str) -> bool:
    """Jobs pay only for the methods that a class defines itself, or inherits from the project."""
    return getattr(cls, method, None) not in (None, getattr(Middleware, method, None))


def bound_methods(name: str) -> list[Any]:
    instances = middleware_instances().values()
    return [getattr(each, name) for each in instances if defines(type(each), name)]


def find_faults() -> Iterator[str]:
    """Yield a sentence for each part of the option that cannot be used."""
    paths = unread_option("MIDDLEWARE", [])
    if not isinstance(paths, list | tuple) or not all(isinstance(path, str) for path in paths):
        yield f"MIDDLEWARE must be a list of dotted paths, not {paths!r:.80}."
        return
    for path in dict.fromkeys(paths):
        if fault := "is listed twice" if paths.count(path) > 1 else _fault_of(path):
            yield f"The middleware {path!r} {fault}."


def _fault_of(path: str) -> str | None:
    try:
        cls = import_string(path)
    except Exception as error:
        return f"cannot be imported ({type(error).__name__}: {str(error).rstrip('.')})"
    if not isinstance(cls, type):
        return "is not a class"
    if not issubclass(cls, Middleware) and not any(defines(cls, name) for name in METHODS):
        return "is not a subclass of jobs.Middleware"
    try:
        inspect.signature(cls).bind()
    except TypeError as error:
        return f"must be a class that takes no arguments ({error})"
    for name in METHODS:
        if inspect.isfunction(method := inspect.getattr_static(cls, name, None)):
            try:
                read_signature(method).bind("self", "the job or its result")
            except TypeError as error:
                return f"must define {name} with one parameter after self ({error})"
    for name in ("on_enqueue", "around_attempt"):
        method = inspect.unwrap(getattr(cls, name, len))
        if inspect.iscoroutinefunction(method) or inspect.isasyncgenfunction(method):
            return f"must define {name} with a plain def, which serves for async tasks too"
    if inspect.isgeneratorfunction(getattr(cls, "around_attempt", None)):
        return "needs @contextmanager on its around_attempt"
    return None
