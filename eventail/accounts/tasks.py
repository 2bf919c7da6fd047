"""The sweeper that deletes idle accounts."""

from typing import Any

from django.conf import settings
from django.contrib.sessions.models import Session as LoginSession
from django.db.models import Exists, OuterRef
from django.db.models.functions import Now

from eventail import sweepers
from eventail.accounts.middleware import visit_write_interval
from eventail.accounts.models import Allowance, User
from eventail.sessions.models import Host
from eventail.teams.models import Membership
from jobs import task


@task(every=settings.USER_SWEEPER_INTERVAL, priority=sweepers.PRIORITY)
def sweep_users() -> dict[str, Any]:
    """Delete idle accounts that nothing depends on, expired sign-ins and expired rate counts."""
    # `last_seen_at` can be older than the last visit by up to the write interval.
    cutoff = Now() - (settings.USER_RETENTION_PERIOD + visit_write_interval())
    idle = User.objects.filter(
        ~Exists(Membership.objects.filter(user=OuterRef("pk"))),
        ~Exists(Host.objects.filter(user=OuterRef("pk"))),
        last_seen_at__lt=cutoff,
        is_staff=False,
        is_superuser=False,
    ).exclude(last_login__gte=cutoff)
    users = sweepers.delete_batch(idle)
    sign_ins = sweepers.delete_batch(LoginSession.objects.filter(expire_date__lt=Now()))
    allowances = sweepers.delete_batch(Allowance.objects.filter(renews_at__lt=Now()))
    if sweepers.BATCH_SIZE in (len(users), len(sign_ins), len(allowances)):
        sweep_users.enqueue()
    return {
        "deleted": len(users),
        "user_ids": sorted(user.pk for user in users),
        "expired_sign_ins": len(sign_ins),
        "expired_rate_limits": len(allowances),
    }
