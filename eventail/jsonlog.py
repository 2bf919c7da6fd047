"""The log formatter for `LOG_FORMAT=json`."""

import copy
import logging

from pythonjsonlogger.json import JsonFormatter


class Formatter(JsonFormatter):
    """Writes each record as one line of JSON, keeping a traceback that was formatted already."""

    def format(self, record: logging.LogRecord) -> str:
        # An error's message may repeat a job's arguments, so the queue puts a traceback without the
        # message into `exc_text`. Python's own formatter prints that, but python-json-logger would
        # build a new one from `exc_info`, message included.
        if record.exc_text:
            record = copy.copy(record)
            record.exc_info = None
        return super().format(record)
