"""Stands for a cause in a link, without giving its hash away.

A message may hold a secret that the page masks. Whoever saw the hash, or could filter by one, could
check a guess at that message. So a token is a signature of the hash, followed by the hash under a
pad that is made from that signature. A cause always has the same token, however its jobs change.
"""

import re

from django.conf import settings
from django.utils.crypto import constant_time_compare, salted_hmac


def token_for_cause(cause: int, secret: str | bytes | None = None) -> str:
    unsigned = cause % 2**64
    signature = _keyed("signature", unsigned, secret)
    return f"{signature:016x}{unsigned ^ _keyed('pad', signature, secret):016x}"


def cause_from_token(token: str) -> int | None:
    """None if this site did not make the token."""
    if not re.fullmatch("[0-9a-f]{32}", token):
        return None
    signature, hidden = divmod(int(token, 16), 2**64)
    for secret in [settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS]:
        unsigned = hidden ^ _keyed("pad", signature, secret)
        if constant_time_compare(token, token_for_cause(unsigned, secret)):
            return unsigned - 2**64 if unsigned >= 2**63 else unsigned
    return None


def _keyed(purpose: str, number: int, secret: str | bytes | None) -> int:
    digest = salted_hmac(f"jobs.cause.{purpose}", str(number), secret, algorithm="sha256").digest()
    return int.from_bytes(digest[:8], "big")
