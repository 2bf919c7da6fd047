"""The keeper: a background process that runs the embedded PostgreSQL while any command uses it.

`shared_server` starts it, and explains the locks through which the two cooperate.
"""

import os
import shutil
import signal
import stat
import sys
import time
from contextlib import suppress
from pathlib import Path

from eventail.embedded.server import TIMEOUT_SECONDS, PostgresError, Server
from eventail.embedded.shared_server import READY, TRANSITION_LOCK, USERS_LOCK, SharedServer


def main(shared: SharedServer) -> None:
    """Detach from the command that started us, start the server, and run it until it is unused."""
    if os.fork():
        os._exit(0)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    server = shared.server
    try:
        create_runtime_dir(server.runtime_dir)
        stop_orphaned_server(server)
    except (PostgresError, OSError) as error:
        answer_starter(str(error))
        return
    try:
        server.start()
        answer_starter(READY)
        watch(shared)
    except (PostgresError, OSError) as error:
        answer_starter(str(error))
    finally:
        shut_down(server)


def watch(shared: SharedServer) -> None:
    """Restart the server if it dies. Stop it once no process uses it, or its folder is deleted."""
    server = shared.server
    while shared.folder.exists():
        with shared.lock(TRANSITION_LOCK):
            if not shared.is_locked(USERS_LOCK):
                shut_down(server)
                # Exiting here releases the transition lock and the keeper lock together, so a
                # command that joins next cannot mistake us for a keeper that will stay.
                os._exit(0)
            if server.process is None or server.process.poll() is not None:
                # If the start fails, the server's log says why, and the next round tries again.
                with suppress(PostgresError):
                    server.start()
        time.sleep(0.1 if server.process else 1)


def shut_down(server: Server) -> None:
    server.stop()
    shutil.rmtree(server.runtime_dir, ignore_errors=True)


def answer_starter(message: str) -> None:
    """Send READY or an error message to the command that started the keeper.

    That command reads our standard output until it closes, so we then point it at the log.
    """
    with suppress(BrokenPipeError):
        os.write(1, message.encode())
    os.dup2(2, 1)


def create_runtime_dir(folder: Path) -> None:
    """Create the folder, or check that the one that exists is ours.

    It is in /tmp under a predictable name, so another user could have created it first.
    """
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if found.st_uid != os.geteuid() or not stat.S_ISDIR(found.st_mode):
        raise PostgresError(
            f"The embedded PostgreSQL needs {folder} for its socket, "
            "but that path belongs to another user or is not a folder."
        )
    folder.chmod(0o711)


def stop_orphaned_server(server: Server) -> None:
    """Stop a server that is still running because its keeper was killed."""
    if (pid := server.ready_pid()) is None:
        return
    os.kill(pid, signal.SIGINT)
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while (server.data / "postmaster.pid").exists() and time.monotonic() < deadline:
        time.sleep(0.02)


if __name__ == "__main__":
    main(SharedServer(Path(sys.argv[1])))
