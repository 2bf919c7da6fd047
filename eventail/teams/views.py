"""The home page, and the pages that show and change a team."""

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from eventail.sessions.models import Session
from eventail.teams.access import require_manager_membership, require_membership
from eventail.teams.models import Membership, Role, Team
from eventail.view_helpers import post_data, signed_in_user


class TeamForm(forms.ModelForm[Team]):
    """Names a new team, or renames one."""

    class Meta:
        model = Team
        fields = ("name",)


@login_required
def home(request: HttpRequest) -> HttpResponse:
    user = signed_in_user(request)
    context = {
        "memberships": user.membership_set.select_related("team").order_by("team"),
        "sessions": Session.objects.filter(hosts__user=user).with_team_and_teaser(),
    }
    return render(request, "teams/home.html", context)


@login_required
def new_team(request: HttpRequest) -> HttpResponse:
    form = TeamForm(post_data(request))
    if form.is_valid():
        with transaction.atomic():
            team = form.save()
            team.memberships.create(user=signed_in_user(request), role=Role.ADMIN)
        return redirect(team)
    context = {"title": "New team", "form": form, "submit": "Create team"}
    return render(request, "form_page.html", context)


@login_required
def rename_team(request: HttpRequest, team_id: int) -> HttpResponse:
    team = require_manager_membership(request, team_id).team
    form = TeamForm(post_data(request), instance=team)
    if form.is_valid():
        return redirect(form.save())
    return render(request, "form_page.html", {"title": "Rename team", "form": form, "back": team})


@login_required
def show_team(request: HttpRequest, team_id: int) -> HttpResponse:
    own_membership = require_membership(request, team_id)
    members = own_membership.team.memberships.select_related("user__avatar").order_by("pk")
    context = {
        "own_membership": own_membership,
        "team": own_membership.team,
        "members": members.prefetch_related("user__avatar__files"),
        "sessions": Session.objects.filter(team=own_membership.team).with_team_and_teaser(),
    }
    return render(request, "teams/team.html", context)


@require_POST
@login_required
@transaction.atomic
def change_member(request: HttpRequest, team_id: int, member_id: int) -> HttpResponse:
    """Change a member's role, remove a member, or let the signed-in user leave the team."""
    require_membership(request, team_id).team.lock()
    # We read the membership again, because the role may have changed while we waited for the lock.
    own_membership = require_membership(request, team_id)
    member = get_object_or_404(Membership, team=team_id, pk=member_id)
    role = None if "remove" in request.POST else request.POST.get("role", "")
    leaving = member == own_membership and role is None
    roles_affected = {member.role, role or member.role}
    if not leaving and not roles_affected <= set(own_membership.grantable_roles):
        raise PermissionDenied("You cannot give or take away a role above your own.")

    other_admins = own_membership.team.memberships.filter(role=Role.ADMIN).exclude(pk=member.pk)
    if member.role == Role.ADMIN and role != Role.ADMIN and not other_admins.exists():
        messages.error(request, "A team needs an admin. Make someone else one first.")
    elif role is None:
        member.delete()
        messages.success(request, f"{member.user} is no longer in {own_membership.team}.")
        if leaving:
            return redirect("home")
    elif role:
        member.role = role
        member.save()
        messages.success(request, f"{member.user} now has the role of {role}.")
    return redirect(own_membership.team)
