"""An exception as the text that is stored with its attempt."""

import traceback
from typing import NamedTuple

from jobs.store.payload import clean_text

MAX_NAME = 200
MAX_MESSAGE = 500
MAX_TRACEBACK = 32_000

# The frames of these modules stand around every task and step, and say nothing about why it failed.
WORKER_MODULES = (
    "jobs.attempt.execution",
    "jobs.attempt.surrounding",
    "jobs.attempt.steps.",
    "jobs.worker.",
    "contextlib",
)


class ErrorDescription(NamedTuple):
    """What the admin shows of an error. Each part is cut to its limit."""

    type: str  # The dotted path of the class.
    message: str  # On one line.
    place: str  # The line that raised, as "module:line".
    traceback: str


def describe_error(error: BaseException) -> ErrorDescription:
    error_class, frames = type(error), error.__traceback__
    while frames and _is_worker_code(frames.tb_frame.f_globals) and frames.tb_next:
        frames = frames.tb_next
    places = [
        f"{frame.f_globals.get('__name__')}:{line}"
        for frame, line in traceback.walk_tb(frames)
        if not _is_worker_code(frame.f_globals)
    ]
    # The exception's `__str__` is the project's code and may raise, which must not lose the
    # outcome.
    try:
        message = str(error)
        text = "".join(traceback.format_exception(error_class, error, frames))
    except BaseException:
        message = "(the exception could not be shown)"
        text = "".join([*traceback.format_tb(frames), f"{error_class.__qualname__}: {message}\n"])
    return ErrorDescription(
        type=clean_text(f"{error_class.__module__}.{error_class.__qualname__}", MAX_NAME),
        message=" ".join(clean_text(message, MAX_MESSAGE).split()),
        place=clean_text(places[-1], MAX_NAME) if places else "",
        traceback=clean_text(text, MAX_TRACEBACK),
    )


def _is_worker_code(module_globals: dict[str, object]) -> bool:
    return str(module_globals.get("__name__")).startswith(WORKER_MODULES)
