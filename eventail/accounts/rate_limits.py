"""Rate limits, counted in PostgreSQL so that they hold over all processes and replicas."""

import ipaddress
import math
from dataclasses import dataclass
from datetime import timedelta

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import F
from django.db.models.functions import Now
from django.http import HttpRequest
from django.utils.crypto import salted_hmac

from eventail.accounts.models import Allowance

RATE_LIMITED = "rate_limited"


@dataclass(frozen=True)
class RateLimit:
    """Allows each subject `max_count` actions in a window of `minutes`.

    A subject is whatever the limit counts for: an email address, an IP address or a user's id. Its
    count is an Allowance row, and its window starts with its first action. `description` appears in
    the error and is also part of the row's key, so changing it resets the counts.
    """

    description: str
    max_count: int
    minutes: int

    def consume(self, subject: object, amount: int = 1) -> None:
        """Count `amount` actions. Past the limit, raise a ValidationError and count nothing."""
        key = self._key(subject)
        window_end = Now() + timedelta(minutes=self.minutes)
        row = Allowance.objects.filter(key=key)
        with transaction.atomic():
            # This one statement creates the row or locks the existing one. With two statements, the
            # sweeper could delete the row between them.
            Allowance.objects.bulk_create(
                [Allowance(key=key, renews_at=window_end)],
                update_conflicts=True,
                unique_fields=["key"],
                update_fields=["locked_at"],
            )
            row.filter(renews_at__lte=Now()).update(used=0, renews_at=window_end)
            if row.filter(used__lte=self.max_count - amount).update(used=F("used") + amount):
                return
            wait = row.values_list(F("renews_at") - Now(), flat=True).get()
        raise ValidationError(
            f"Too many {self.description}: "
            f"the limit is {self.max_count:,} in {self.minutes} minutes. "
            f"Try again in {max(1, math.ceil(wait.total_seconds() / 60))} min.",
            code=RATE_LIMITED,
        )

    def refund(self, subject: object) -> None:
        """Take back one action that `consume` counted."""
        Allowance.objects.filter(key=self._key(subject), used__gt=0).update(used=F("used") - 1)

    def reset(self, subject: object) -> None:
        """Set the subject's count back to zero."""
        Allowance.objects.filter(key=self._key(subject)).delete()

    def _key(self, subject: object) -> str:
        # The subject is hashed with the secret key, because people sometimes type their password
        # into the address field.
        return salted_hmac(self.description, ascii(subject), algorithm="sha256").hexdigest()


SIGN_INS_PER_ACCOUNT = RateLimit("failed sign-ins for this address", 10, minutes=15)
SIGN_INS_PER_CLIENT = RateLimit("failed sign-ins from this network", 100, minutes=15)
RESETS_PER_ACCOUNT = RateLimit("password resets for this address", 5, minutes=60)
RESETS_PER_CLIENT = RateLimit("password resets from this network", 30, minutes=60)
INVITES_PER_USER = RateLimit("invites", 1000, minutes=60)


def client_ip(request: HttpRequest) -> str:
    """Return the caller's IP address, or for IPv6 its /64, since one subscriber has all of that.

    We start at the peer and go back through X-Forwarded-For until we reach a public address. A
    private address is taken for our own proxy, which can be trusted to say who called it. Entries
    to the left of that public address may have been made up by the caller.
    """
    forwarded = request.headers.get("X-Forwarded-For", "").split(",")
    client = ""
    for hop in [request.META.get("REMOTE_ADDR", ""), *reversed(forwarded)]:
        try:
            address = ipaddress.ip_address(hop.strip())
        except ValueError:
            break
        if isinstance(address, ipaddress.IPv6Address):
            address = address.ipv4_mapped or ipaddress.IPv6Address(int(address) >> 64 << 64)
        client = str(address)
        if address.is_global:
            break
    return client
