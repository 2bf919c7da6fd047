"""Where the supervisor sleeps until a socket is ready, a signal arrives, or a time has come."""

import selectors
import socket
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

LONGEST_WAIT = 1.0  # So that the supervisor's loop turns, and shows that it is alive, when idle.


class Selector(selectors.DefaultSelector):
    """A selector that calls back. Register each socket with a function that takes its events.

    It owns a socket pair through which other threads and signals can end a wait.
    """

    def __init__(self) -> None:
        super().__init__()
        self._wake_reader, self.wake_writer = socket.socketpair()
        self._wake_reader.setblocking(False)
        self.wake_writer.setblocking(False)
        self._calls: deque[Callable[[], None]] = deque()
        self.register(self._wake_reader, selectors.EVENT_READ, self._on_woken)

    def close(self) -> None:
        super().close()
        self._wake_reader.close()
        self.wake_writer.close()

    def wait(self, until: float) -> None:
        """Wait until something is ready or that time has come, and call back for what is ready."""
        for key, events in self.select(min(max(until - time.monotonic(), 0), LONGEST_WAIT)):
            key.data(events)

    def call_soon(self, function: Callable[[], None]) -> None:
        """Have the supervisor's thread call this. It is the one method for other threads."""
        self._calls.append(function)
        # If the socket is full, a wake-up is pending anyway. If it is closed, no one is waiting.
        with suppress(OSError):
            self.wake_writer.send(b"\0")

    def _on_woken(self, events: int) -> None:
        self._wake_reader.recv(4096)
        while self._calls:
            self._calls.popleft()()
