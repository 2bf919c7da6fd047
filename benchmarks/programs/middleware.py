"""Middleware that has every method, and does nothing in any of them."""

from collections.abc import Iterator
from contextlib import contextmanager

from jobs import Middleware


class DoesNothing(Middleware):
    def on_enqueue(self, job: object) -> None:
        pass

    @contextmanager
    def around_attempt(self, job: object) -> Iterator[None]:
        yield

    def on_failure(self, result: object) -> None:
        pass
