"""Lets any number of commands share the embedded PostgreSQL.

No command owns the server. A background process, the keeper, runs it for as long as any command
uses it. They coordinate through file locks, because the kernel releases those however a process
ends:

- every process that uses the server holds the users lock, in shared mode;
- the keeper holds the keeper lock for as long as it lives;
- a command holds the transition lock while it joins, and the keeper holds it while it decides to
  stop, so that no command joins a server that is about to stop.
"""

import atexit
import fcntl
import hashlib
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import BinaryIO

from eventail.embedded.server import TIMEOUT_SECONDS, PostgresError, Server

# The locks are files with these names in DATA_DIR/postgres.
USERS_LOCK = "users"
KEEPER_LOCK = "keeper"
TRANSITION_LOCK = "door"

# What the keeper prints once the server accepts connections. Any other text is an error message.
READY = "ready"


class SharedServer:
    """The embedded server of one DATA_DIR. Owns its paths and its lock files."""

    def __init__(self, data_dir: Path):
        self.data_dir = data_dir.resolve()
        self.folder = self.data_dir / "postgres"
        # The socket goes in /tmp, because its path is limited to about 100 bytes, which DATA_DIR
        # may exceed. TMPDIR will not do, since it may differ between commands.
        digest = hashlib.sha256(bytes(self.data_dir)).hexdigest()[:16]
        self.server = Server(
            data=self.folder / "data",
            runtime_dir=Path(f"/tmp/eventail-{os.geteuid()}-{digest}"),
            log=self.folder / "server.log",
            settings={"listen_addresses": "", "port": 5432},
        )

    def join(self) -> None:
        """Start the server if needed, and keep it running until this process and its forks end."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with self.lock(TRANSITION_LOCK):
            atexit.register(self._leave, self.lock(USERS_LOCK, fcntl.LOCK_SH))
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            with self.lock(TRANSITION_LOCK):
                if not self.is_locked(KEEPER_LOCK):
                    self._start_keeper()
                if self.server.ready_pid():
                    return
            # The server has crashed, and the keeper is restarting it.
            time.sleep(0.05)
        raise self.server.error_with_log("PostgreSQL does not answer")

    def lock(self, name: str, mode: int = fcntl.LOCK_EX) -> BinaryIO:
        """Take a lock, which lasts until the returned file is closed."""
        file = (self.folder / f"{name}.lock").open("ab")
        try:
            fcntl.flock(file, mode)
        except BaseException:
            file.close()
            raise
        return file

    def is_locked(self, name: str) -> bool:
        try:
            self.lock(name, fcntl.LOCK_EX | fcntl.LOCK_NB).close()
        except BlockingIOError:
            return True
        return False

    def _start_keeper(self) -> None:
        # We take the keeper lock and the keeper inherits it. So the lock is held from the keeper's
        # first moment, even if this process dies now.
        with self.lock(KEEPER_LOCK) as lock, self.server.log.open("ab") as log:
            keeper = subprocess.run(
                [sys.executable, "-m", "eventail.embedded.keeper", self.data_dir],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                pass_fds=[lock.fileno()],
                cwd=Path(__file__).parents[2],
                start_new_session=True,
                text=True,
            )
        if keeper.stdout != READY:
            raise PostgresError(
                keeper.stdout
                or self.server.error_with_log("Could not start the embedded PostgreSQL")
            )

    def _leave(self, users_lock: BinaryIO) -> None:
        """Stop using the server. If no one else uses it, wait until the keeper has stopped it.

        The wait means that no server is still running when the last command returns to the shell.
        """
        users_lock.close()
        while self.folder.exists():
            with self.lock(TRANSITION_LOCK):
                if self.is_locked(USERS_LOCK) or not self.is_locked(KEEPER_LOCK):
                    return
            time.sleep(0.02)
