"""The task behind bulk invites over HTTP, and the sweeper that deletes expired invites."""

from collections import Counter
from dataclasses import asdict
from typing import Any

from django.conf import settings
from django.db.models.functions import Now

from eventail import sweepers
from eventail.invites import actions
from eventail.invites.models import Invite
from eventail.teams.models import Team
from jobs import PermanentError, current_job, task

CHUNK_SIZE = 100
# Bulk emails go after those that someone asked for on a page.
BULK_PRIORITY = -10


@task
def invite_in_bulk(order: dict[str, Any]) -> dict[str, int]:
    """Invite `order["emails"]` to `order["team"]` as viewers, and return the counts.

    Each chunk commits on its own. If the job runs again after a crash, it counts the addresses that
    it invited before as already invited.
    """
    addresses = order["emails"]
    counts: Counter[str] = Counter()
    current_job().set_progress(0, len(addresses))
    for start in range(0, len(addresses), CHUNK_SIZE):
        team = Team.objects.filter(pk=order["team"]).first()
        if team is None:
            raise PermanentError(f"Team {order['team']} no longer exists.")
        chunk = addresses[start : start + CHUNK_SIZE]
        result = actions.create_invites(chunk, team, priority=BULK_PRIORITY)
        counts.update({name: len(group) for name, group in asdict(result).items()})
        current_job().set_progress(start + len(chunk), len(addresses))
    return dict(counts)


@task(every=settings.INVITE_SWEEPER_INTERVAL, priority=sweepers.PRIORITY)
def sweep_invites() -> dict[str, int]:
    deleted = sweepers.delete_batch(Invite.objects.filter(expires_at__lte=Now()))
    if len(deleted) == sweepers.BATCH_SIZE:
        sweep_invites.enqueue()
    return {"deleted": len(deleted)}
