"""The pages that show, create, edit and delete a session."""

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from eventail.files.forms import UploadForm
from eventail.sessions.access import get_session_access
from eventail.sessions.models import Session
from eventail.teams.access import require_manager_membership
from eventail.view_helpers import post_data


class SessionForm(forms.ModelForm[Session]):
    """Edits a session's title and description."""

    class Meta:
        model = Session
        fields = ("title", "description")


@login_required
def new_session(request: HttpRequest, team_id: int) -> HttpResponse:
    team = require_manager_membership(request, team_id).team
    form = SessionForm(post_data(request), instance=Session(team=team))
    if form.is_valid():
        return redirect(form.save())
    context = {"title": "New session", "form": form, "submit": "Create session", "back": team}
    return render(request, "form_page.html", context)


@login_required
def show_session(request: HttpRequest, session_id: int) -> HttpResponse:
    """Show the session. A POST uploads its teaser."""
    access = get_session_access(request, session_id)
    session = access.session
    if request.method == "POST":
        access.require_editor()
    upload = UploadForm(request, "teaser")
    if upload.is_valid() and upload.save(session=session):
        return redirect(session)
    hosts = session.hosts.select_related("user__avatar").order_by("pk")
    context = {
        "access": access,
        "session": session,
        "hosts": hosts.prefetch_related("user__avatar__files"),
        "upload": upload,
        "picture": getattr(session, "teaser", None),
    }
    return render(request, "sessions/session.html", context)


@login_required
def edit_session(request: HttpRequest, session_id: int) -> HttpResponse:
    access = get_session_access(request, session_id)
    access.require_editor()
    form = SessionForm(post_data(request), instance=access.session)
    if form.is_valid():
        return redirect(form.save())
    context = {"title": "Edit session", "form": form, "back": access.session}
    return render(request, "form_page.html", context)


@require_POST
@login_required
def delete_session(request: HttpRequest, session_id: int) -> HttpResponse:
    access = get_session_access(request, session_id)
    access.require_manager()
    access.session.delete()
    messages.success(request, f"“{access.session}” is deleted.")
    return redirect(access.session.team)


@require_POST
@login_required
def remove_host(request: HttpRequest, session_id: int, host_id: int) -> HttpResponse:
    access = get_session_access(request, session_id)
    access.require_manager()
    host = get_object_or_404(access.session.hosts, pk=host_id)
    host.delete()
    messages.success(request, f"{host.user} no longer hosts this session.")
    return redirect(access.session)
