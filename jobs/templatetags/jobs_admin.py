"""Tags and filters for the queue's admin pages.

Django imports every tag library, even in a project that has no admin. So this module must not
import `jobs.admin` until a tag needs it.
"""

import re
import secrets
from datetime import datetime
from html import escape

import django
from django import template
from django.db import DatabaseError
from django.template.context import RequestContext
from django.template.loader import render_to_string
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext as _

from jobs.conf.requirements import missing_migration, missing_postgresql
from jobs.reports.clock import as_aware, seconds_between
from jobs.reports.formatting import (
    exact_time,
    format_duration,
    format_number,
    format_percent,
    format_relative_time,
    format_timing,
)
from jobs.reports.status import Status
from jobs.store.states import State

register = template.Library()
register.filter("duration", format_duration)
register.filter("exact_time", exact_time)
register.filter("number", format_number)
register.filter("percent", format_percent)
register.filter("timing", format_timing)

# Bars may precede a frame, inside an exception group.
_TRACEBACK_FRAME = re.compile(r'[ |]*File "(?P<file>.*)", line \d+')
_LIBRARY_FILE = re.compile(r"-packages/|/lib/python|^<")
_TRACEBACK_HEADINGS = ("Traceback ", "During handling ", "The above exception ")


def _can_list_jobs(context: RequestContext) -> bool:
    """Whether this admin site has the list of jobs, and the user may view it."""
    apps = [app for app in context.get("app_list") or [] if app["app_label"] == "jobs"]
    return any(model["object_name"] == "Job" for app in apps for model in app["models"])


@register.simple_tag(takes_context=True)
def jobs_overview(context: RequestContext) -> str:
    """The overview's HTML, or nothing if the user may not see it."""
    from jobs.admin.overview import overview_context

    if not _can_list_jobs(context):
        return ""
    request = context.request
    if not (reason := missing_postgresql()):
        try:
            return render_to_string("admin/jobs/overview.html", overview_context(request), request)
        except DatabaseError as error:
            if not (reason := missing_migration(error)):
                raise
    return format_html("<h1>{}</h1><p>{}</p>", _("Jobs"), reason)


@register.simple_tag(takes_context=True)
def jobs_critical_problems(context: RequestContext) -> list[str]:
    """Sentences for the admin's front page, which must open even if the queue cannot be read."""
    # Without PostgreSQL the project runs its tasks on another backend, which is no cause for alarm.
    if not _can_list_jobs(context) or missing_postgresql():
        return []
    try:
        return [problem.text for problem in Status().critical_problems]
    except DatabaseError:
        return [_("The queue cannot be read. Check that its database is running and migrated.")]


@register.simple_tag
def new_form_id() -> str:
    """The id by which `jobs.admin.actions.once` knows a form that is sent a second time."""
    return secrets.token_hex(16)


@register.simple_tag
def breadcrumbs_are_a_list() -> bool:
    """The admin's breadcrumbs are an <ol> from Django 6.1 on, and a <div> before that."""
    return django.VERSION >= (6, 1)


@register.filter
def relative_time(moment: datetime | None, now: datetime) -> str:
    """Such as "5 min ago" or "in 2 h", with the exact time as its tooltip."""
    if moment is None:
        return ""
    iso, text = as_aware(moment).isoformat(), format_relative_time(moment, now)
    return format_html('<time datetime="{}" title="{}">{}</time>', iso, exact_time(moment), text)


@register.filter
def exact_duration(seconds: float) -> str:
    return format_duration(seconds, all_units=True)


@register.filter
def duration_until(start: datetime | None, end: datetime) -> str:
    return format_duration(seconds_between(start, end)) if start else ""


@register.filter
def is_after(moment: datetime, now: datetime) -> bool:
    return seconds_between(now, moment) > 0


@register.filter
def state_label(state: str) -> str:
    return str(State(state).label)


@register.filter
def rate(per_minute: float) -> str:
    """A rate below 10 gets one decimal, and shows as 0 only if it really is 0."""
    if per_minute >= 10 or not per_minute:
        return format_number(per_minute)
    return f"{max(per_minute, 0.1):.1f}"


@register.filter
def without_module(path: str | None) -> str:
    """The last part of a dotted path: "ValueError" for "builtins.ValueError"."""
    return (path or "").rpartition(".")[2]


@register.filter
def dotted_path(path: str) -> SafeString:
    """A dotted path with its module dimmed. A long one can wrap after any dot."""
    *modules, name = path.split(".")
    prefix = format_html_join("", "{}.<wbr>", ((module,) for module in modules))
    return format_html('<span class="jobs-module">{}</span>{}', prefix, name)


@register.filter
def highlight_traceback(text: str) -> SafeString:
    """Dims the frames of libraries, and highlights the project's frames and the exceptions."""
    lines = []
    style = ""  # An indented line of source code keeps the style of the frame above it.
    for line in text.splitlines():
        if frame := _TRACEBACK_FRAME.match(line):
            style = "library" if _LIBRARY_FILE.search(frame["file"]) else "own"
        elif not line.startswith(" "):
            style = "library" if line.startswith(_TRACEBACK_HEADINGS) else "raised"
        # A phone hides the lines of ^^^, which point at nothing once the code above has wrapped.
        carets = " carets" if "^" in line and not line.strip(" ~^") else ""
        lines.append(f'<span class="{style}{carets}">{escape(line)}\n</span>')
    return mark_safe("".join(lines))
