"""What a queue may be called."""

# The name is part of index entries and of notifications, and PostgreSQL limits the size of both.
MAX_LENGTH = 200


def check_queue_name(name: object) -> None:
    if not (isinstance(name, str) and 0 < len(name) <= MAX_LENGTH and name.isprintable()):
        raise ValueError(
            f"A queue's name must be 1 to {MAX_LENGTH} printable characters, not {name!r:.60}."
        )
