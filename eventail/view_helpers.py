"""Small functions that the views of several apps use."""

from typing import Any, cast

from django.core.exceptions import NON_FIELD_ERRORS
from django.forms import BaseForm
from django.http import HttpRequest

from eventail.accounts.models import User
from eventail.accounts.rate_limits import RATE_LIMITED


def signed_in_user(request: HttpRequest) -> User:
    """`request.user`, typed as a User. Call it only in views behind `login_required`."""
    return cast(User, request.user)


def post_data(request: HttpRequest) -> Any:
    """The data to bind a form to: None unless the request is a POST.

    The usual `request.POST or None` would leave the form unbound after an empty POST.
    """
    return request.POST if request.method == "POST" else None


def form_status_code(form: BaseForm) -> int:
    """The HTTP status for a page that shows this form: 429 if it hit a rate limit, else 200."""
    return 429 if form.has_error(NON_FIELD_ERRORS, RATE_LIMITED) else 200
