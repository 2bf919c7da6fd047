"""Answers a button that is pressed after the session of its page has ended.

Left to itself, the admin would lead from its sign-in page to the button's address, which is no
page. And if the user has signed in again meanwhile, the form's CSRF token is refused with a 403.
Here, both end on the page that had the button, with a message that nothing was done.
"""

from functools import wraps
from typing import Any
from urllib.parse import urlencode

from django.contrib import messages
from django.contrib.admin import AdminSite
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.middleware.csrf import CsrfViewMiddleware
from django.urls import reverse
from django.utils.encoding import escape_uri_path
from django.utils.translation import gettext as _
from django.views.decorators.csrf import csrf_exempt

from jobs.admin.actions.post_data import local_url, return_url
from jobs.views.endpoint import View

# The sign-in leads back to the button's address with this parameter, which names the button's page.
NOT_DONE = "not_done"
# This one comes with it if the form was to continue a bulk action, which has done a part.
PARTLY = "partly"


def handle_ended_session(site: AdminSite, view: View) -> View:
    """Wraps a view that `site.admin_view` has wrapped."""

    # The CSRF middleware would answer before this view is called, so the view makes that check.
    @csrf_exempt
    @wraps(view)
    def checked(request: HttpRequest, **parameters: Any) -> HttpResponse:
        request.current_app = site.name
        if request.method == "POST" and not site.has_permission(request):
            return _send_to_sign_in(request)
        if refusal := CsrfViewMiddleware(view).process_view(request, view, (), parameters):
            if not {"form_id", "csrfmiddlewaretoken"} <= request.POST.keys():
                return refusal  # It is not from one of these pages.
            return _say_not_done(request, return_url(request), _continues_bulk_action(request))
        if request.method == "GET" and NOT_DONE in request.GET and site.has_permission(request):
            url = local_url(request, request.GET[NOT_DONE])
            return _say_not_done(request, url, PARTLY in request.GET)
        return view(request, **parameters)

    # LoginRequiredMiddleware would answer first too. The admin's own check takes its place.
    checked.login_required = False  # type: ignore[attr-defined]
    return checked


def _continues_bulk_action(request: HttpRequest) -> bool:
    return {"before", "done", "obstacles"} <= request.POST.keys()


def _send_to_sign_in(request: HttpRequest) -> HttpResponse:
    messages.warning(request, _("Your session has ended, so the last request did nothing."))
    query = {NOT_DONE: return_url(request)}
    if _continues_bulk_action(request):
        query[PARTLY] = "1"
    then = f"{escape_uri_path(request.path)}?{urlencode(query)}"
    return redirect_to_login(then, reverse("admin:login", current_app=request.current_app))


def _say_not_done(request: HttpRequest, url: str, partly: bool) -> HttpResponse:
    if partly:
        text = _(
            "Only some of the jobs were changed, because your session ended meanwhile. "
            "Press the button again for the rest."
        )
    else:
        text = _(
            "Nothing was done, because your session had ended since the page was loaded. "
            "Press the button again if you still want to."
        )
    messages.warning(request, text)
    return HttpResponseRedirect(url)
