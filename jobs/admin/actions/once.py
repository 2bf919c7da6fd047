"""Lets a form act only once, however often a double click, a reload or Back sends it.

Each form has a random `form_id`. A request inserts a row for that id and the form's other fields
before it acts, and stores its answer there. A repeat finds the row, and gives that answer.

A view needs no code for this if it redirects when it has acted, and shows a page when it has not.
One that acts and then shows a page must call `set_page_for_repeats`.
"""

import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from datetime import timedelta
from typing import Any

from django.contrib import messages
from django.db import DatabaseError, IntegrityError, transaction
from django.db.models.functions import Now
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.utils.html import conditional_escape, format_html
from django.utils.safestring import mark_safe
from django.utils.translation import gettext as _

from jobs.admin.actions.post_data import return_url
from jobs.conf.database import queue_alias
from jobs.models import UsedForm
from jobs.models.api import digest

# A form cannot be sent after its session has ended, which by default is within two weeks.
KEEP_FOR = timedelta(days=30)
# A repeat waits this long for a request that commits as it goes. A bulk action takes up to 16 s.
SECONDS_TO_WAIT = 20.0
POLL_SECONDS = 0.1

_PAGE_FOR_REPEATS = "jobs.page_for_repeats"  # A key of `request.META`.

Act = Callable[[], HttpResponse]


def act_once(request: HttpRequest, act: Act, *, atomic: bool = True) -> HttpResponse:
    """Calls `act`, unless this user has already sent this form with these values.

    If `atomic`, the row commits with the work. So a repeat that arrives meanwhile waits at its
    insert, and does the work itself if the first request dies. Otherwise the row commits first, and
    a repeat of a request that has died can only say that the work may be half done.
    """
    if request.method != "POST" or not request.POST.get("form_id"):
        return act()
    key, deadline = _digest_of(request), time.monotonic() + SECONDS_TO_WAIT
    while True:
        with transaction.atomic(queue_alias()) if atomic else nullcontext():
            if _insert(key):
                return _act_and_record(request, act, key, atomic)
        # The row is gone again if the first request has only shown a page.
        while row := UsedForm.objects.filter(digest=key).first():
            if row.answer is not None or time.monotonic() > deadline:
                return _answer_repeat(request, row.answer or {})
            time.sleep(POLL_SECONDS)


def set_page_for_repeats(request: HttpRequest, template: str, context: dict[str, Any]) -> None:
    """Says that the request has acted. The context is stored, so it must be JSON and no secret."""
    request.META[_PAGE_FOR_REPEATS] = {"template": template, "context": context}


def _digest_of(request: HttpRequest) -> str:
    """A form's buttons share its id, so the fields are needed to tell them apart."""
    fields = {
        name: values for name, values in request.POST.lists() if name != "csrfmiddlewaretoken"
    }
    return digest(str(request.user.pk), request.get_full_path(), fields)


def _insert(key: str) -> bool:
    try:
        with transaction.atomic(queue_alias()):
            UsedForm.objects.create(digest=key)
    except IntegrityError:
        return False
    return True


def _act_and_record(request: HttpRequest, act: Act, key: str, atomic: bool) -> HttpResponse:
    row = UsedForm.objects.filter(digest=key)
    earlier_messages = len(messages.get_messages(request))
    try:
        response = act()
    except Exception:
        if not atomic:
            with suppress(DatabaseError):
                row.update(answer={})  # A repeat need not wait for this request any more.
        raise
    if page := request.META.pop(_PAGE_FOR_REPEATS, None):
        row.update(answer=page)
    elif isinstance(response, HttpResponseRedirect):
        said = " ".join(_peek_at_messages(request)[earlier_messages:])
        row.update(answer={"url": response.url, "html": said})
    else:
        row.delete()
    UsedForm.objects.filter(used_at__lt=Now() - KEEP_FOR).delete()
    return response


def _peek_at_messages(request: HttpRequest) -> list[str]:
    """Returns them as HTML. Reading messages uses them up, so they are added again."""
    found = list(messages.get_messages(request))
    for message in found:
        messages.add_message(request, message.level, message.message, message.extra_tags or "")
    return [conditional_escape(message.message) for message in found]


def _answer_repeat(request: HttpRequest, answer: dict[str, Any]) -> HttpResponse:
    if "template" in answer:
        return TemplateResponse(request, answer["template"], answer["context"])
    if "url" in answer:
        # After a double click, the browser has thrown the first answer away with its messages.
        text = _("This form had already been sent, so nothing was done a second time.")
        if answer["html"]:
            text = format_html(
                "{} {} {}", text, _("The answer then was:"), mark_safe(answer["html"])
            )
        messages.info(request, text)
        return HttpResponseRedirect(answer["url"])
    text = _(
        "This form had already been sent, so nothing was done a second time. The first request "
        "has failed or is still working, and may have done only a part. Check what is left to do."
    )
    messages.warning(request, text)
    return HttpResponseRedirect(return_url(request))
