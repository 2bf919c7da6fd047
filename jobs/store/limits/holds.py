"""Holds, which leave a limit key no room until they expire.

`Snooze(whole_key=True)` makes one, in the statement that writes its outcome. A hold is a row of its
own, so that needs no lock. When it has expired, the scheduler deletes it and rebalances its key.
"""

from collections.abc import Iterable

from jobs.store.connection import Connection

# When the holds on `key` end, or NULL if it has none.
HELD_UNTIL = """(
    SELECT expires_at FROM jobs_hold
    WHERE limit_key = key.name AND expires_at > statement_timestamp()
    ORDER BY limit_key DESC, expires_at DESC LIMIT 1
)"""


def ask_for_rebalance(db: Connection, keys: Iterable[str | None]) -> None:
    """Have the scheduler rebalance these keys after the commit, by holds that are over already."""
    if wanted := list(set(filter(None, keys))):
        db.query(
            """
            INSERT INTO jobs_hold (limit_key, expires_at)
            SELECT unnest(%(keys)s::text[]), statement_timestamp()
            """,
            {"keys": wanted},
        )
