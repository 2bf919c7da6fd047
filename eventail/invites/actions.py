"""Creates, sends again, revokes and accepts invites, for the pages, the admin and the tasks."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import QuerySet
from django.db.models.signals import post_save, pre_delete
from django.dispatch import receiver
from django.utils import timezone

from eventail.accounts.models import User
from eventail.accounts.rate_limits import INVITES_PER_USER
from eventail.invites.models import UNANSWERED, Invite, next_expiry
from eventail.mail.models import Delivery, with_job_state
from eventail.mail.tasks import enqueue_emails
from eventail.sessions.models import Session
from eventail.teams.models import Membership, Role, Team, roles_up_to

# A unique job absorbs duplicates only until it starts. This delay keeps the first click's job from
# starting, so that a double click sends one email.
SEND_AGAIN_DELAY = timedelta(seconds=5)


@dataclass(frozen=True)
class InviteResult:
    """The addresses given to `create_invites`, grouped by what happened to each.

    The names of the fields are also the keys of the result of `invite_in_bulk`.
    """

    invited: list[str]
    already_invited: list[str]
    already_in: list[str]


@transaction.atomic
def create_invites(
    addresses: list[str],
    team: Team,
    *,
    session: Session | None = None,
    role: str = Role.VIEWER,
    by: User | None = None,
    priority: int = 0,
) -> InviteResult:
    """Create the invites and enqueue their emails, in one transaction.

    An address that is already invited or already in is skipped, so the call is safe to repeat. An
    earlier invite that has expired, or whose email failed, is replaced.
    """
    team.lock()
    # The sender's role may have changed while we waited for the lock, so we check it again.
    if by and not any(role in own.grantable_roles for own in team.memberships.filter(user=by)):
        raise PermissionDenied("Your role in this team no longer allows that.")
    people = session.hosts if session else team.memberships
    already_in = set(people.filter(user__email__in=addresses).values_list("user__email", flat=True))
    earlier = team.invites.filter(UNANSWERED, session=session, email__in=addresses)
    already_invited = {
        old.email
        for old in with_job_state(earlier)
        if old.status == "open" and old.delivery_status != Delivery.FAILED
    } - already_in
    new = [address for address in addresses if address not in already_in | already_invited]
    if by and new:
        INVITES_PER_USER.consume(by.pk, len(new))
    earlier.filter(email__in=new).delete()
    invites = Invite.objects.bulk_create(
        Invite(email=address, team=team, session=session, role=role, invited_by=by)
        for address in new
    )
    enqueue_emails(invites, priority=priority)
    return InviteResult(new, sorted(already_invited), sorted(already_in))


@transaction.atomic
def send_again(invites: QuerySet[Invite]) -> int:
    """Renew the unanswered ones among these invites and email them again. Return how many."""
    unanswered = invites.filter(UNANSWERED).select_for_update(of=["self"]).order_by("pk")
    locked = list(unanswered)
    Invite.objects.filter(pk__in=[row.pk for row in locked]).update(expires_at=next_expiry())
    enqueue_emails(locked, delay=SEND_AGAIN_DELAY)
    return len(locked)


def revoke(invites: QuerySet[Invite]) -> int:
    """Revoke the unanswered ones among these invites. Return how many."""
    return invites.filter(UNANSWERED).update(revoked_at=timezone.now())


@receiver([post_save, pre_delete], sender=Membership)
def revoke_invites_above_senders_role(instance: Membership, signal: object, **_: Any) -> None:
    """When a member is demoted or removed, revoke the invites that they could no longer send.

    Otherwise they could get the lost role back through an invite to another address of their own.
    This is a signal receiver because the admin, and deleting an account, change memberships too.
    """
    roles = [] if signal is pre_delete else instance.grantable_roles
    sent = Invite.objects.filter(team=instance.team_id, invited_by=instance.user_id)
    revoke(sent.exclude(role__in=roles))


@transaction.atomic
def accept(invite: Invite, user: User) -> bool:
    """Make the user a host or a member, and close the invite. Return False if it was not open.

    An invite can raise an existing member's role, but never lowers it.
    """
    now = timezone.now()
    invite.team.lock()
    still_open = Invite.objects.filter(UNANSWERED, pk=invite.pk, expires_at__gt=now)
    if not still_open.update(accepted_at=now):
        return False
    if invite.session:
        invite.session.hosts.get_or_create(user=user)
        return True
    membership, _ = invite.team.memberships.get_or_create(user=user, defaults={"role": invite.role})
    if invite.role not in roles_up_to(membership.role):
        membership.role = invite.role
        membership.save()
    return True
