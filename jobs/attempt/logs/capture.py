"""Hears the records that an attempt logs, without changing what the project's handlers get.

A handler cannot do this. It would miss the loggers that do not propagate, and the records below
the root logger's level are never made. Lowering that level would make the project's handlers print
them too. So two public methods of `logging.Logger` are wrapped, when the first attempt needs it:
`isEnabledFor` lets such a record be made, and `filter` keeps it and then stops it.

A context variable says whose record it is. So a record goes where `current_job()` points, and that
of a thread which was started without the attempt's context goes to no job at all.
"""

import logging
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from jobs.attempt.logs.lines import encode_line
from jobs.conf.logs import TASKS_API_LOGGERS


@dataclass
class _Capture:
    """Where one attempt's lines go. A thread that outlives the attempt finds it closed."""

    level: int
    keep: Callable[[bytes], None]
    is_open: bool = True
    # The loggers and levels that were called enabled only for this capture. No other record is
    # stopped, because one that is given straight to `Logger.handle` is printed at any level.
    let_through: set[tuple[str, int]] = field(default_factory=set)


_current: ContextVar[_Capture] = ContextVar("log_capture")
_wrapping_lock = threading.Lock()


@contextmanager
def capture_logs(level: int, keep: Callable[[bytes], None]) -> Iterator[None]:
    """Call `keep` with each line that is logged in this context, on the thread that logs it."""
    with _wrapping_lock:
        _wrap_logger_class()
    token = _current.set(capture := _Capture(level, keep))
    try:
        yield
    finally:
        capture.is_open = False
        _current.reset(token)


@cache
def _wrap_logger_class() -> None:
    is_enabled, passes_filters = logging.Logger.isEnabledFor, logging.Logger.filter

    def is_enabled_or_kept(self: logging.Logger, level: int) -> bool:
        if is_enabled(self, level):
            return True
        if capture := _capture_for(self, level):
            capture.let_through.add((self.name, level))
        return capture is not None

    def filter_and_keep(self: logging.Logger, record: logging.LogRecord) -> Any:
        capture, level = _current.get(None), record.levelno  # A filter may change the level.
        passed: Any = passes_filters(self, record)
        if not (capture and passed and _was_made_here(record)):
            return passed
        # From Python 3.12, a filter may return a record to be used in this one's place.
        final = passed if isinstance(passed, logging.LogRecord) else record
        with suppress(Exception):  # A call of a logger must not raise for the sake of its copy.
            if _capture_for(self, final.levelno):
                capture.keep(encode_line(final))
        is_only_for_us = (self.name, level) in capture.let_through and not is_enabled(self, level)
        return not is_only_for_us and passed

    logging.Logger.isEnabledFor = is_enabled_or_kept  # type: ignore[method-assign]
    logging.Logger.filter = filter_and_keep  # type: ignore[method-assign, assignment]


def _capture_for(logger: logging.Logger, level: int) -> _Capture | None:
    capture = _current.get(None)
    if not (capture and capture.is_open) or level < capture.level or _is_silenced(logger, level):
        return None
    # Django logs the start and the end of every job, which its page shows anyway.
    return None if logger.name in TASKS_API_LOGGERS else capture


def _is_silenced(logger: logging.Logger, level: int) -> bool:
    """Whether someone has turned these records off, as against keeping them from some handlers.

    The level of the root logger, or of one with handlers, says what those handlers print. A level
    on any other logger is how a library is kept from logging noise or secrets.
    """
    if logger.disabled or level <= logger.manager.disable:
        return True
    while logger.parent and not logger.level:
        logger = logger.parent
    if level >= logger.level or not logger.parent:
        return False
    return all(isinstance(handler, logging.NullHandler) for handler in logger.handlers)


def _was_made_here(record: logging.LogRecord) -> bool:
    """A record that is passed on from another thread or process may be any job's."""
    return record.thread in (None, threading.get_ident()) and record.process in (None, os.getpid())
