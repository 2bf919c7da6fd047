"""The invite, and the token in its link."""

import hmac
import uuid
from datetime import datetime, timedelta
from typing import Any

from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.crypto import salted_hmac

from eventail.accounts.models import User
from eventail.mail.messages import absolute_url
from eventail.mail.models import AddressColumn, Mailing
from eventail.sessions.models import Session
from eventail.teams.models import Role, Team

LIFETIME = timedelta(days=14)
UNANSWERED = Q(accepted_at=None, revoked_at=None)


def next_expiry() -> datetime:
    return timezone.now() + LIFETIME


class Invite(Mailing):
    """An invite to join `team` with `role` or, if `session` is set, only to host it."""

    template = "email/invite"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    email = AddressColumn("email address")
    team = models.ForeignKey(Team, models.CASCADE, related_name="invites")
    session = models.ForeignKey(Session, models.CASCADE, null=True, blank=True)
    role = models.CharField(max_length=10, choices=Role, default=Role.VIEWER)
    invited_by = models.ForeignKey(User, models.SET_NULL, null=True, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField(default=next_expiry, db_index=True)  # For the sweeper.
    accepted_at = models.DateTimeField(null=True, blank=True)
    revoked_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ("-created_at", "email")
        constraints = (
            models.UniqueConstraint(
                fields=["team", "email"],
                condition=UNANSWERED & Q(session=None),
                name="one_open_invite_per_team",
            ),
            models.UniqueConstraint(
                fields=["session", "email"],
                condition=UNANSWERED,
                name="one_open_invite_per_session",
            ),
        )

    def __str__(self) -> str:
        return f"Invite for {self.email}"

    @property
    def target(self) -> Team | Session:
        return self.session or self.team

    @property
    def status(self) -> str:
        if self.accepted_at:
            return "accepted"
        if self.revoked_at:
            return "revoked"
        return "expired" if self.expires_at <= timezone.now() else "open"

    @property
    def token(self) -> str:
        """The secret in the invite's link: its id, followed by a signature of the id.

        The token is not stored, so a copy of the database without SECRET_KEY opens no invite.
        """
        signature = salted_hmac("eventail.invite", self.id.hex, algorithm="sha256")
        return self.id.hex + signature.hexdigest()[:32]

    @classmethod
    def id_from_token(cls, token: str) -> uuid.UUID | None:
        """Return the id in a token, or None if the token is malformed or wrongly signed."""
        try:
            invite = cls(id=uuid.UUID(token[:32]))
        except ValueError:
            return None
        return invite.id if hmac.compare_digest(invite.token.encode(), token.encode()) else None

    def recipient(self) -> str | None:
        return self.email if self.status == "open" else None

    def email_context(self) -> dict[str, Any]:
        return {"invite": self, "link": absolute_url("invite", self.token)}
