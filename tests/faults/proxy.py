"""A TCP proxy on loopback, between workers and the tests' PostgreSQL, that fails on demand."""

import socket
import threading
import time
from contextlib import suppress

IP_MINTTL = 21  # Linux. Unlike a socket filter, it needs no privilege.


class Link:
    def __init__(self, client, server):
        self.client, self.server = client, server
        self.swallowed = False
        self.has_sent = None  # The proxy's latest `after`, once that was in a request.

    def cut(self):
        for end in (self.client, self.server):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


class Proxy:
    """A context manager. Give `address` to a worker as its database."""

    def __init__(self, port):
        self._target = ("127.0.0.1", port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = {"HOST": "127.0.0.1", "PORT": self._listener.getsockname()[1]}
        self.accepted = 0
        self.bytes_a_second = None
        self.sprung = threading.Event()  # what `hold`, `lose_reply` or `strand` waits for has come
        self._links = set()
        self._flowing = threading.Event()
        self._flowing.set()
        self._hold_at = self._lose_at = self._strand_at = self._after = None
        self._closed = False

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._closed = True
        with suppress(OSError):  # A worker's connection may have woken the listener already.
            socket.create_connection(self._listener.getsockname()).close()
        self.cut()
        self.release()

    def cut(self):
        """Close every open connection."""
        for link in list(self._links):
            link.cut()

    def swallow(self):
        """Open connections stay open, and acknowledge what they get, but deliver none of it."""
        for link in list(self._links):
            link.swallowed = True

    def drop(self):
        """Like a firewall that forgot them: open connections' packets get no answer at all."""
        for link in list(self._links):
            link.swallowed = True
            link.client.setsockopt(socket.IPPROTO_IP, IP_MINTTL, 255)  # Packets arrive with 64.

    def hold(self, at, after=None):
        """From the first request that contains `at`, all traffic is delayed until `release`.

        With `after`, here and below, only a connection that has sent that is watched.
        """
        self.sprung.clear()
        self._after, self._hold_at = after, at

    def lose_reply(self, containing, after=None):
        """The next such reply is not delivered, and its connection is closed."""
        self.sprung.clear()
        self._after, self._lose_at = after, containing

    def strand(self, at, after=None):
        """The next such request is lost, and only its client learns that the connection is gone."""
        self.sprung.clear()
        self._after, self._strand_at = after, at

    def release(self):
        self._hold_at = self._lose_at = self._strand_at = None
        self._flowing.set()
        for link in list(self._links):
            if link.swallowed:
                link.cut()

    def _accept(self):
        with self._listener:
            while (client := self._listener.accept()[0]) and not self._closed:
                self.accepted += 1
                threading.Thread(target=self._serve, args=[client], daemon=True).start()
            client.close()

    def _serve(self, client):
        with client, suppress(OSError), socket.create_connection(self._target) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            link = Link(client, server)
            self._links.add(link)
            replies = threading.Thread(target=self._pass_replies, args=[link], daemon=True)
            replies.start()
            self._pass_requests(link)
            replies.join()
            self._links.remove(link)

    def _pass_requests(self, link):
        with suppress(OSError):
            while data := link.client.recv(65_536):
                if (after := self._after) and after in data:
                    link.has_sent = after
                if self._springs(self._strand_at, link, data):
                    self._strand_at, link.swallowed = None, True
                    link.client.shutdown(socket.SHUT_RDWR)
                    self.sprung.set()
                    return
                if self._springs(self._hold_at, link, data):
                    self._hold_at = None
                    self._flowing.clear()
                    self.sprung.set()
                self._deliver(link, link.server, data)
        # Only half, so that the server still carries out what was delayed.
        with suppress(OSError):
            link.server.shutdown(socket.SHUT_WR)

    def _pass_replies(self, link):
        with suppress(OSError):
            while data := link.server.recv(65_536):
                if self._springs(self._lose_at, link, data):
                    self._lose_at = None
                    self.sprung.set()
                    break
                self._deliver(link, link.client, data)
        link.cut()

    def _springs(self, marker, link, data):
        return marker and marker in data and self._after in (None, link.has_sent)

    def _deliver(self, link, to, data):
        self._flowing.wait()
        if self.bytes_a_second:
            time.sleep(len(data) / self.bytes_a_second)
        if not link.swallowed:
            to.sendall(data)
