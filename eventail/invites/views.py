"""The pages on which managers send, list and revoke invites."""

from uuid import UUID

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied, ValidationError
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_POST

from eventail.accounts.rate_limits import INVITES_PER_USER
from eventail.invites import actions
from eventail.invites.forms import InviteForm
from eventail.invites.models import Invite
from eventail.mail.models import PENDING_DELIVERIES, with_job_state
from eventail.sessions.access import get_session_access
from eventail.sessions.models import Session
from eventail.teams.access import require_manager_membership
from eventail.teams.models import Membership, Role
from eventail.view_helpers import form_status_code, post_data

PAGE_SIZE = 50


@login_required
def team_invites(request: HttpRequest, team_id: int) -> HttpResponse:
    return _invites_page(request, require_manager_membership(request, team_id), None)


@login_required
def session_invites(request: HttpRequest, session_id: int) -> HttpResponse:
    access = get_session_access(request, session_id)
    return _invites_page(request, access.require_manager(), access.session)


def _invites_page(
    request: HttpRequest, own_membership: Membership, session: Session | None
) -> HttpResponse:
    """The form and the list of invites: a session's if one is given, else the team's."""
    form = InviteForm(post_data(request), roles=[] if session else own_membership.grantable_roles)
    if form.is_valid():
        addresses, role = form.cleaned_data["emails"], form.cleaned_data.get("role") or Role.VIEWER
        try:
            result = actions.create_invites(
                addresses, own_membership.team, session=session, role=role, by=own_membership.user
            )
        except ValidationError as error:
            form.add_error(None, error)
        else:
            _show_result(request, result)
            return redirect(request.path)
    invites = with_job_state(own_membership.team.invites.filter(session=session))
    page = Paginator(invites, PAGE_SIZE).get_page(request.GET.get("page"))
    context = {
        "own_membership": own_membership,
        "session": session,
        "target": session or own_membership.team,
        "form": form,
        "page": page,
        "mail_goes_to_disk": "filebased" in settings.EMAIL_BACKEND,
        "pending": any(invite.delivery_status in PENDING_DELIVERIES for invite in page),
    }
    return render(request, "invites/list.html", context, status=form_status_code(form))


def _show_result(request: HttpRequest, result: actions.InviteResult) -> None:
    if count := len(result.invited):
        messages.success(request, f"{count} invite{pluralize(count)} on the way.")
    for reason, addresses in [
        ("Already invited", result.already_invited),
        ("Already here", result.already_in),
    ]:
        if addresses:
            more = f" and {len(addresses) - 5} more" if len(addresses) > 5 else ""
            messages.info(request, f"{reason}: {', '.join(addresses[:5])}{more}.")


@require_POST
@login_required
def send_again(request: HttpRequest, invite_id: UUID) -> HttpResponse:
    invite = _get_manageable_invite(request, invite_id)
    try:
        INVITES_PER_USER.consume(request.user.pk)
    except ValidationError as error:
        messages.error(request, error.message)
    else:
        sent = actions.send_again(Invite.objects.filter(pk=invite.pk))
        _show_action_message(request, invite, "will be sent again" if sent else None)
    return _back_to_list(invite)


@require_POST
@login_required
def revoke(request: HttpRequest, invite_id: UUID) -> HttpResponse:
    invite = _get_manageable_invite(request, invite_id)
    revoked = actions.revoke(Invite.objects.filter(pk=invite.pk))
    _show_action_message(request, invite, "is revoked" if revoked else None)
    return _back_to_list(invite)


def _get_manageable_invite(request: HttpRequest, invite_id: UUID) -> Invite:
    invite = get_object_or_404(Invite, pk=invite_id)
    if invite.role not in require_manager_membership(request, invite.team_id).grantable_roles:
        raise PermissionDenied("That invite is for a role above your own.")
    return invite


def _show_action_message(request: HttpRequest, invite: Invite, done: str | None) -> None:
    """Tell the user what was `done` to the invite. None means that it was already closed."""
    level = messages.SUCCESS if done else messages.ERROR
    predicate = done or "was already accepted or revoked"
    messages.add_message(request, level, f"The invite for {invite.email} {predicate}.")


def _back_to_list(invite: Invite) -> HttpResponse:
    if invite.session_id:
        return redirect("session_invites", invite.session_id)
    return redirect("team_invites", invite.team_id)
