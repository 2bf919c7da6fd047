"""`manage.py seed`: gives a new site something to sign in to and look at."""

import secrets
from typing import Any

from django.core.management.base import BaseCommand
from django.db import transaction

from eventail.accounts.models import User
from eventail.sessions.models import Session
from eventail.teams.models import Role, Team

ADMINISTRATOR = "admin@example.com"
SAMPLE_TEAMS = {
    "Programme committee": ["Opening keynote", "Lightning talks"],
    "Workshops": ["Background jobs with Django"],
    "Volunteers": [],
}


class Command(BaseCommand):
    """Creates the first administrator, with a random password, and a few sample teams."""

    help = "Create an administrator and sample teams, if the site has no users yet."

    def handle(self, *args: Any, **options: Any) -> None:
        if User.objects.exists():
            return
        password = secrets.token_urlsafe(12)
        with transaction.atomic():
            user = User.objects.create_superuser(ADMINISTRATOR, password, name="Administrator")
            for name, titles in SAMPLE_TEAMS.items():
                team = Team.objects.create(name=name)
                team.memberships.create(user=user, role=Role.ADMIN)
                Session.objects.bulk_create(Session(team=team, title=title) for title in titles)
        self.stdout.write(
            "Created an administrator. The password is shown only this once.\n"
            f"  Email:    {ADMINISTRATOR}\n"
            f"  Password: {password}"
        )
