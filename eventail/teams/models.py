"""Teams, their members, and the members' roles."""

from django.db import models
from django.urls import reverse

from eventail.accounts.models import UserRelation


class Role(models.TextChoices):
    """A member's role. The order matters: it runs from the lowest to the highest."""

    VIEWER = "viewer"
    MANAGER = "manager"
    ADMIN = "admin"


def roles_up_to(role: str) -> list[str]:
    return Role.values[: Role.values.index(role) + 1]


class Team(models.Model):
    """A group of people who organise sessions together."""

    name = models.CharField(max_length=100)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ("name", "pk")

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("team", args=[self.pk])

    def lock(self) -> None:
        """Lock the team until the transaction ends, so its members and invites change in turn."""
        list(Team.objects.select_for_update(no_key=True).filter(pk=self.pk))


class Membership(UserRelation):
    """A user's place in a team, with the role that says what they may do there."""

    team = models.ForeignKey(Team, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=10, choices=Role, default=Role.VIEWER)

    class Meta:
        constraints = (models.UniqueConstraint(fields=["team", "user"], name="one_role_per_team"),)

    def __str__(self) -> str:
        return f"{self.user} in {self.team}"

    @property
    def can_manage(self) -> bool:
        return self.role != Role.VIEWER

    @property
    def grantable_roles(self) -> list[str]:
        """The roles that this member may give, change or take away."""
        return roles_up_to(self.role) if self.can_manage else []
