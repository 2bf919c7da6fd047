"""Logging in a worker's processes.

The log never shows a job's arguments, which may hold secrets. It does not show the text of a task's
error either, because that often repeats the arguments.
"""

import logging
import traceback


def configure_worker_logging(verbosity: int) -> None:
    """Make the worker's lines appear, even in a project that has set up no logging."""
    logger = logging.getLogger("jobs")
    if verbosity != 1 or logger.level == logging.NOTSET:
        logger.setLevel({0: logging.WARNING, 1: logging.INFO}.get(verbosity, logging.DEBUG))
    for tasks_api_logger in map(logging.getLogger, ("django.tasks", "django_tasks")):
        tasks_api_logger.addFilter(_hide_error_text)
        if verbosity == 0:
            tasks_api_logger.setLevel(logging.WARNING)
    if not logger.hasHandlers():
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
        logger.addHandler(handler)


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
