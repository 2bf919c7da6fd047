"""The function of a task with `atomic=True`, which gets a transaction even with no job."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from django.db import transaction

from jobs.conf.database import queue_alias

P = ParamSpec("P")
R = TypeVar("R")

_functions_by_wrapper: dict[Callable[..., Any], Callable[..., Any]] = {}


def with_transaction(function: Callable[P, R]) -> Callable[P, R]:
    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        with transaction.atomic(queue_alias()):
            return function(*args, **kwargs)

    _functions_by_wrapper[call] = function
    return call


def without_transaction(function: Callable[..., Any]) -> Any:
    """Return the function as it was written. A job calls it in the transaction of its record."""
    return _functions_by_wrapper.get(function, function)
