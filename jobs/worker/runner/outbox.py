"""The runner's sending of messages to the supervisor."""

import os
import select
import socket
import threading
from contextlib import suppress

from jobs.worker import protocol
from jobs.worker.runner.threads import start_thread


class Outbox:
    """Owns the writing end of the socket, and keeps the messages of several threads apart.

    A lock cannot do that for a child that a task has forked, so such a child closes the socket. It
    sends its progress and its log lines to the runner, in datagrams, which arrive whole. The runner
    passes them on.
    """

    def __init__(self, channel: socket.socket) -> None:
        self._channel = channel
        # A task's signal handler or finalizer may log while its own thread is sending a line.
        self._lock = threading.RLock()
        self._from_children, self._to_runner = socket.socketpair(type=socket.SOCK_DGRAM)
        self._from_children.setblocking(False)
        self._to_runner.settimeout(1)
        self._has_forked = self._is_child = False
        os.register_at_fork(after_in_parent=self._in_parent, after_in_child=self._in_child)

    def send(self, message: protocol.ToSupervisor) -> None:
        data = protocol.encode(message)
        if self._is_child:
            if isinstance(message, protocol.Progress | protocol.LogLine):
                with suppress(OSError):  # The runner is gone or stuck. The child's work goes on.
                    self._to_runner.send(data)
            return
        with self._lock:
            if self._has_forked:  # A child's last message must arrive before the job's outcome.
                self._pass_on()
            self._channel.sendall(data)

    def _in_parent(self) -> None:
        if not (self._has_forked or self._is_child):
            self._has_forked = True
            start_thread(self._listen_to_children)

    def _in_child(self) -> None:
        self._is_child = True
        self._channel.close()
        self._from_children.close()

    def _listen_to_children(self) -> None:
        incoming = select.poll()
        incoming.register(self._from_children, select.POLLIN)
        while incoming.poll():
            with self._lock:
                self._pass_on(most=1)

    def _pass_on(self, most: int = 1000) -> None:
        """The limit keeps a child that never stops sending from holding up the runner's own."""
        with suppress(BlockingIOError):
            for _ in range(most):
                self._channel.sendall(self._from_children.recv(protocol.READ_SIZE))
