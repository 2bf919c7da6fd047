"""Records when each user last visited, so that `sweep_users` can tell which accounts are idle."""

from collections.abc import Callable
from datetime import timedelta

from django.conf import settings
from django.contrib.auth import logout
from django.http import HttpRequest, HttpResponseBase
from django.utils import timezone

from eventail.accounts.models import User

GetResponse = Callable[[HttpRequest], HttpResponseBase]


def visit_write_interval() -> timedelta:
    """How old `last_seen_at` may get before a visit updates it. Most pages then write nothing."""
    retention: timedelta = settings.USER_RETENTION_PERIOD
    return min(timedelta(hours=1), retention / 100)


def record_visit(get_response: GetResponse) -> GetResponse:
    """Middleware that updates the signed-in user's `last_seen_at`."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if settings.SESSION_COOKIE_NAME in request.COOKIES and isinstance(request.user, User):
            now = timezone.now()
            if request.user.last_seen_at < now - visit_write_interval():
                request.user.last_seen_at = now
                if not User.objects.filter(pk=request.user.pk).update(last_seen_at=now):
                    # `sweep_users` deleted the account after this request had loaded it.
                    logout(request)
        return get_response(request)

    return middleware
