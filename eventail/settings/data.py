"""Where the site keeps things: the data folder, the database and the secret key."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from eventail.embedded.server import SUPERUSER
from eventail.embedded.shared_server import SharedServer
from eventail.settings import env

URL_EXAMPLE = "postgres://user:password@localhost:5432/eventail"
NEED_A_HOSTNAME = ["POSTGRES_PORT", "POSTGRES_USERNAME", "POSTGRES_PASSWORD", "POSTGRES_DATABASE"]


def _database_from_url(url: str) -> dict[str, Any]:
    """Turn DATABASE_URL into an entry of Django's DATABASES."""
    expected = "a PostgreSQL URL that names a database, with special characters percent-encoded"
    try:
        options = conninfo_to_dict(url) if url.startswith(("postgres://", "postgresql://")) else {}
    except psycopg.ProgrammingError:
        options = {}
    host, port, name = (str(options.get(key, "")) for key in ("host", "port", "dbname"))
    # If the password has an "@" or "/" that is not percent-encoded, part of it is parsed as the
    # host, the port or the database's name.
    if not name or "@" in host + name or port.strip("0123456789,"):
        env.reject("DATABASE_URL", expected, URL_EXAMPLE, secret=True)
    keys = {
        "NAME": "dbname",
        "USER": "user",
        "PASSWORD": "password",
        "HOST": "host",
        "PORT": "port",
    }
    return {**{setting: options.pop(key, "") for setting, key in keys.items()}, "OPTIONS": options}


def _configured_database() -> dict[str, Any] | None:
    """The database that the variables name, or None if the site is to use the embedded one."""
    if url := env.text("DATABASE_URL"):
        return _database_from_url(url)
    if host := env.text("POSTGRES_HOSTNAME"):
        return {
            "HOST": host,
            "PORT": env.port("POSTGRES_PORT", 5432),
            "USER": env.text("POSTGRES_USERNAME") or "postgres",
            "PASSWORD": env.password("POSTGRES_PASSWORD"),
            "NAME": env.text("POSTGRES_DATABASE") or "eventail",
        }
    env.require_if_any_set("POSTGRES_HOSTNAME", "localhost", NEED_A_HOSTNAME)
    return None


def _embedded_database() -> dict[str, Any]:
    socket_dir = SharedServer(DATA_DIR).server.socket_dir
    return {"HOST": str(socket_dir), "PORT": 5432, "USER": SUPERUSER, "NAME": "postgres"}


def _read_or_create_secret_key() -> str:
    """The key in DATA_DIR/secret_key, which the first command to run generates."""
    path = DATA_DIR / "secret_key"
    try:
        if not path.exists():
            DATA_DIR.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile("w", dir=DATA_DIR) as temporary:
                temporary.write(secrets.token_urlsafe(48))
                temporary.flush()
                # Several commands may get here at once. A link fails if its name exists, so the
                # first key stays, and no command reads a half-written file.
                with suppress(FileExistsError):
                    os.link(temporary.name, path)
        return path.read_text().strip()
    except OSError as error:
        env.reject("DATA_DIR", f"a folder that this user can write ({error.strerror})", ".data")


DATA_DIR = Path(env.text("DATA_DIR") or ".data").resolve()

_database = _configured_database()
EMBEDDED_DATABASE = _database is None
_database = _database or _embedded_database()
DATABASES: dict[str, dict[str, Any]] = {
    "default": {
        **_database,
        "ENGINE": "django.db.backends.postgresql",
        "OPTIONS": {"connect_timeout": 10, **_database.get("OPTIONS", {})},
        "CONN_HEALTH_CHECKS": True,
        # Server-side cursors do not work through PgBouncer in transaction mode.
        "DISABLE_SERVER_SIDE_CURSORS": True,
    }
}
POSTGRES_POOL_SIZE = env.integer("POSTGRES_POOL_SIZE", 10)

SECRET_KEY = env.text("SECRET_KEY") or (_read_or_create_secret_key() if EMBEDDED_DATABASE else "")
if not SECRET_KEY:
    env.reject(
        "SECRET_KEY",
        "a long random text, the same for every process on this database",
        "<the output of: openssl rand -hex 32>",
    )
