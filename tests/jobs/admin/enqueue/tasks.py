"""Tasks for the forms of "Enqueue". Their annotations are strings."""

from __future__ import annotations

from contextvars import ContextVar
from typing import TYPE_CHECKING, Annotated, Literal, NewType

from django.db.models import TextChoices

from jobs import Limit, Middleware, task

if TYPE_CHECKING:
    from collections.abc import Sequence
    from decimal import Decimal

    from django import http

OrderId = NewType("OrderId", int)
NOT_GIVEN = object()

tenant = ContextVar("tenant", default=None)


class Size(TextChoices):
    SMALL = "s"
    LARGE = "l"


@task
def export(order_id: int, note: str = "none", *, limit: int | None = 100, dry_run: bool = False):
    """Send one order
    to the <b>warehouse</b>.

    Args:
        order_id: The number on the receipt.
    """


@task
def every_type(
    text: str = "",
    whole: Annotated[OrderId, "id"] = 0,
    number: float = 0.5,
    flag: bool | None = None,
    mode: Literal["fast", 1, "1"] = "fast",
    size: Size = Size.SMALL,
    ids: Sequence[int] = (),
    prices: dict[str, list[float]] | None = None,
    amount: Decimal | None = None,
    request: http.HttpRequest = None,
    anything=NOT_GIVEN,
):
    pass


@task(takes_context=True)
def every_kind(context, first: int, second: int = 2, /, third=NOT_GIVEN, *rest: str, **more: int):
    pass


@task
def clash(when: str, name: str, csrfmiddlewaretoken: str, next: str, errors: str, self: str):
    pass


@task
def call_api(url: str, api_key: str = "from-the-settings", pin: int = 0, note: str = "", data=None):
    pass


@task(unique=True)
def once(order_id: int):
    pass


@task(debounce=60, unique=lambda page, text: page)
def save(page: int, text: str):
    pass


@task(limit=Limit("by hand", max_running=1, key=lambda account, *others: int(account)))
def limited(token: str, count: int):
    pass


class Tenants(Middleware):
    def on_enqueue(self, job):
        job.meta["tenant"] = job.scope = job.fair_key = tenant.get()


class TenantsWithAPrefix(Middleware):
    def on_enqueue(self, job):
        job.meta["tenant"], job.scope = tenant.get(), f"tenant {tenant.get()}"


class RequestIds(Middleware):
    def on_enqueue(self, job):
        job.meta["request_id"] = job.meta["trace_context"] = tenant.get() or "admin"


class Refuses(Middleware):
    def on_enqueue(self, job):
        raise PermissionError(f"No more of {job.args}")
