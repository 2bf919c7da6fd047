"""Configures and runs gunicorn for the `serve` command.

This is the site's only module that imports gunicorn. `WebServer` follows gunicorn's documented
recipe for a custom application. `SiteLogger` relies on undocumented names, and
tests/eventail/test_library_internals.py fails if an upgrade changes them.
"""

import os
import signal
from typing import Any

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


def ignore_further_quit_signals(worker: object) -> None:
    """Let a web process that has been told to quit finish its exit.

    Ctrl-C reaches it twice, from the terminal and from gunicorn's master. The second signal would
    interrupt the exit with a traceback.
    """
    for number in (signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, signal.SIG_IGN)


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
            "worker_int": ignore_further_quit_signals,
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> object:
        return import_string(settings.WSGI_APPLICATION)
