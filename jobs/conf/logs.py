"""Logging in a worker's processes.

The log never shows a job's arguments, which may hold secrets. It does not show the text of a task's
error either, because that often repeats the arguments.
"""

import logging
import sys
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from logging.handlers import SMTPHandler

from django.utils.log import AdminEmailHandler

TASKS_API_LOGGERS = ("django.tasks", "django_tasks")

# This attribute of a log record is true if the line is about a job that has failed for good. A
# middleware that reports the failure can then keep an error tracker from reporting the line too.
# Formatters leave out an attribute that begins with an underscore.
REPEATS_A_FAILURE = "_repeats_a_failure"


@contextmanager
def worker_logging(verbosity: int) -> Iterator[None]:
    """Make each of the worker's lines appear once, whatever logging the project has set up."""
    logger = logging.getLogger("jobs")
    with ExitStack() as restore:
        restore.callback(logger.setLevel, logger.level)
        if verbosity != 1 or logger.level == logging.NOTSET:
            logger.setLevel({0: logging.WARNING, 1: logging.INFO}.get(verbosity, logging.DEBUG))
        # By default, `LOGGING` disables every logger that was made before Django was set up.
        logger.disabled = logging.getLogger("jobs.worker").disabled = False
        for api_logger in map(logging.getLogger, TASKS_API_LOGGERS):
            api_logger.addFilter(_hide_error_text)
            restore.callback(api_logger.removeFilter, _hide_error_text)
            if verbosity == 0:
                restore.callback(api_logger.setLevel, api_logger.level)
                api_logger.setLevel(logging.WARNING)
        logger.addHandler(handler := _FallbackHandler())
        restore.callback(logger.removeHandler, handler)
        yield


class _FallbackHandler(logging.StreamHandler):  # type: ignore[type-arg]
    """Writes a line to standard error, unless one of the project's handlers takes care of it."""

    def __init__(self) -> None:
        super().__init__()
        self.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))

    def filter(self, record: logging.LogRecord) -> bool:
        logger: logging.Logger | None = logging.getLogger(record.name)
        while logger:
            for handler in logger.handlers:
                if isinstance(handler, _FallbackHandler | AdminEmailHandler | SMTPHandler):
                    continue
                # A handler that was chosen for the queue's own logger decides what is logged.
                if logger.parent or _shows(handler, record):
                    return False
            logger = logger.parent if logger.propagate else None
        return True


def _shows(handler: logging.Handler, record: logging.LogRecord) -> bool:
    """Whether a handler of the root logger puts the line where people read the worker's log.

    One that collects only warnings or errors somewhere else, as an error tracker's does, does not.
    """
    if isinstance(handler, logging.NullHandler) or record.levelno < handler.level:
        return False
    consoles = (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__)
    is_log = handler.level <= logging.INFO or getattr(handler, "stream", False) in consoles
    return is_log and bool(handler.filter(record))


def _hide_error_text(record: logging.LogRecord) -> bool:
    """Reduce the exception that Django logs for a failed job to its frames and its class.

    Formatters print `exc_text` when it is set. Error trackers read `exc_info`, which stays whole.
    """
    error_class, _, frames = record.exc_info or (None, None, None)
    if error_class:
        lines = ["Traceback (most recent call last):\n", *traceback.format_tb(frames)]
        record.exc_text = "".join(lines) + error_class.__qualname__
    return True


def one_line(error: BaseException) -> str:
    """Describe a database's error without its lines of detail, in which it quotes data."""
    first_line = str(error).partition("\n")[0]
    return f"{type(error).__name__}: {first_line}"[:500]
