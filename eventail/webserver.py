"""Configures and runs gunicorn for the `serve` command.

This is the site's only module that imports gunicorn. `WebServer` follows gunicorn's documented
recipe for a custom application. `SiteLogger` relies on undocumented names, and
tests/eventail/test_library_internals.py fails if an upgrade changes them.
"""

import os
import signal
from collections.abc import Callable
from types import FrameType
from typing import Any, cast

from django.conf import settings
from django.utils.module_loading import import_string
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from jobs.gunicorn import on_exit, when_ready

WEB_PROCESSES = 2


class SiteLogger(Logger):  # type: ignore[misc]
    """Sends gunicorn's messages to the site's log handler, so that they follow LOG_FORMAT.

    It writes no access log, because the paths of invite links contain their secret tokens.

    `setup`, `cfg` and `error_log` are undocumented. The documented `logconfig_dict` is no
    substitute: gunicorn would configure the whole process's logging again, over Django's.
    """

    def setup(self, cfg: Any) -> None:
        self.cfg = cfg
        self.error_log.propagate = True


def quit_only_once(worker: object) -> None:
    """Make a web process run gunicorn's handler for a quick exit at most once.

    Ctrl-C reaches a web process twice: as SIGINT from the terminal, and as SIGQUIT from gunicorn's
    master. A second run of the handler would interrupt the exit with a traceback, or wait for ever
    for a lock that the first run holds. So the process obeys only the first SIGQUIT. SIGINT is
    ignored from the start, because Python reports an error if we ignore a signal that has arrived.
    """
    quit_now = cast("Callable[[int, FrameType | None], None]", signal.getsignal(signal.SIGQUIT))

    def on_first_quit(number: int, frame: FrameType | None) -> None:
        signal.signal(signal.SIGQUIT, signal.SIG_IGN)
        quit_now(number, frame)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGQUIT, on_first_quit)


class WebServer(BaseApplication):  # type: ignore[misc]
    """Gunicorn with the site's options, and with the hooks that run the built-in worker."""

    def load_config(self) -> None:
        host = settings.HOST.strip("[]")
        options = {
            "bind": f"[{host}]:{settings.PORT}" if ":" in host else f"{host}:{settings.PORT}",
            "workers": WEB_PROCESSES,
            "worker_class": "gthread",
            # With one thread for each pooled connection, no request waits for a connection.
            "threads": settings.POSTGRES_POOL_SIZE,
            "preload_app": True,
            "logger_class": SiteLogger,
            "control_socket_disable": True,
            "worker_tmp_dir": "/dev/shm" if os.access("/dev/shm", os.W_OK) else None,
            "when_ready": when_ready,
            "on_exit": on_exit,
            "post_worker_init": quit_only_once,
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> object:
        return import_string(settings.WSGI_APPLICATION)
