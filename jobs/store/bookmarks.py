"""Where a walk through many jobs has got to.

A walk that could be long does a stretch at a time. Its place is stored, because otherwise leaders
that do not live long, such as bursts, would each do only the first stretch.
"""

from uuid import UUID

from jobs.store.connection import Connection

START = str(UUID(int=0))

READ = "SELECT position::text FROM jobs_bookmark WHERE name = %(name)s"

WRITE = """
    INSERT INTO jobs_bookmark (name, position) VALUES (%(name)s, %(position)s::uuid)
    ON CONFLICT (name) DO UPDATE SET position = excluded.position
"""


class Bookmark:
    """Owns one walk's place. It is read once, and a walk that fits one stretch never writes it."""

    def __init__(self, db: Connection, name: str) -> None:
        self._db, self._name = db, name
        self._position: str | None = None

    def read(self) -> str:
        if self._position is None:
            rows = self._db.query(READ, {"name": self._name})
            self._position = rows[0][0] if rows else START
        return self._position

    def move_to(self, position: str) -> None:
        if position != self._position:
            self._db.query(WRITE, {"name": self._name, "position": position})
            self._position = position
