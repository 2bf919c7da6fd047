"""Reads the two fields that every button's form posts: `action` and `next`."""

from django.core.exceptions import BadRequest
from django.http import HttpRequest
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme


def posted_action(request: HttpRequest, *allowed: str) -> str:
    if (action := request.POST.get("action", "")) not in allowed:
        raise BadRequest(f"The action must be one of: {', '.join(allowed)}.")
    return action


def return_url(request: HttpRequest) -> str:
    """The page that had the button, or the overview if `next` is not a path on this site."""
    return local_url(request, request.POST.get("next", ""))


def local_url(request: HttpRequest, url: str) -> str:
    if url.startswith("/") and url_has_allowed_host_and_scheme(url, allowed_hosts=None):
        return url
    return reverse("admin:app_list", args=["jobs"], current_app=request.current_app)
