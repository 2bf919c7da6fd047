"""Hashes that only someone who knows SECRET_KEY can compute."""

import hashlib
import hmac

from django.conf import settings


def keyed_hash(purpose: str, text: str) -> str:
    """Return the HMAC-SHA256 of `text` in hexadecimal, under a separate key for each `purpose`.

    Invite links that have been emailed contain this hash, so the way it is computed cannot change.
    """
    key = hashlib.sha256(f"{purpose}{settings.SECRET_KEY}".encode()).digest()
    return hmac.new(key, text.encode(), hashlib.sha256).hexdigest()
