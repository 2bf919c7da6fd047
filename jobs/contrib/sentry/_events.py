"""The event processors, which drop, trim and mask events before Sentry's SDK sends them."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Mapping
from functools import cached_property
from itertools import dropwhile, islice
from typing import Any

import sentry_sdk
from sentry_sdk.utils import current_stacktrace, safe_repr

from jobs.attempt.current import CurrentJob
from jobs.attempt.errors import WORKER_MODULES
from jobs.conf.logs import REPEATS_A_FAILURE, TASKS_API_LOGGERS
from jobs.masking import Mask
from jobs.store.rows import JobRow

# The packages whose frames stand between the worker's loop and the task.
CALLING_PACKAGES = {"jobs", "asgiref", "concurrent", "contextlib"}
CALLING_MODULES = {"django.tasks.base", "django_tasks.base"}
# Those that stand between the line that reports a message and this module.
REPORTING_PACKAGES = {"jobs", "logging", "sentry_sdk"}

# These tags hold no secret, and would be spoilt by a short one, such as a PIN of 1.
OWN_TAGS = {"task", "queue", "job_id", "attempt", "final"}

# The SDK itself keeps less than this of a value. The limits also end a value that contains itself.
MOST_LEVELS, MOST_ITEMS = 6, 100

HIDDEN_EXC_INFO = "jobs_exc_info"  # A key of an event's hint.

# A result's text lists the arguments of its job, whose secrets this job's mask does not know.
RESULT_AS_TEXT = re.compile(r"(?<=\bTaskResult\().*", re.DOTALL)


def drop_workers_line_about_failure(event: Any, hint: Any) -> Any:
    """The SDK may make an event of each logged error, but this failure has an event already."""
    return None if getattr(hint.get("log_record"), REPEATS_A_FAILURE, False) else event


class EventEditor:
    """Edits every event that is captured during one attempt, the task's own ones too."""

    failure: BaseException | None = None  # The error that has ended the attempt, once there is one.
    _job_mask: Mask  # It is set anew for each event, since a step may have brought a new secret.

    def __init__(self, job: CurrentJob, row: JobRow) -> None:
        self._job, self._row = job, row
        self._seen: deque[BaseException] = deque(maxlen=10)  # The errors of the latest events.

    def has_seen(self, error: BaseException) -> bool:
        return any(each is error for each in self._seen)

    def forget_errors(self) -> None:
        """Their tracebacks would keep the task's variables alive."""
        self.failure = None
        self._seen.clear()

    @cached_property
    def _mask_of_call(self) -> Mask:
        return Mask.for_job(self._row.task, self._row.arguments, self._row.meta)

    def edit(self, event: Any, hint: Any) -> Any:
        if HIDDEN_EXC_INFO in hint:
            hint["exc_info"] = hint.pop(HIDDEN_EXC_INFO)
        if raised := hint.get("exc_info"):
            self._seen.append(raised[1])
        record = hint.get("log_record")
        if record and record.name in TASKS_API_LOGGERS and self._row.id in record.getMessage():
            return None  # Django logs each job that has failed or was cancelled.

        if record:  # A parameter can be told to be a secret only once it stands beside its label.
            event["logentry"] = {"message": str(record.msg), "formatted": record.getMessage()}
        self._job_mask = self._mask_of_call.knowing([*self._job._step_values(), *_told_in(event)])
        # The name is not left to the scope, where version 3 of the SDK replaces it at each query.
        if task := event.get("tags", {}).get("task"):
            event.update(transaction=task, transaction_info={"source": "task"})
        _attach_stack_if_wanted(event)
        errors = _values(event, "exception")
        for each in [*errors, *_values(event, "threads")]:
            if isinstance(stack := each.get("stacktrace"), dict):
                stack["frames"] = _without_workers_frames(stack["frames"])
                for frame in stack["frames"]:
                    self._mask_variables(frame)
        for error in errors:
            self._mask(error, "value")
        if errors and raised and raised[1] is self.failure:
            errors[-1]["mechanism"].update(type="jobs", handled=False)

        self._mask(event, "message", "logentry", "extra", "user", "request")
        self._mask(event.get("tags", {}), *event.get("tags", {}).keys() - OWN_TAGS)
        self._mask(event.get("contexts", {}), *event.get("contexts", {}).keys() - {"trace"})
        if crumbs := [dict(crumb) for crumb in _values(event, "breadcrumbs")]:
            for crumb in crumbs:
                self._mask(crumb, "message", "data")
            event["breadcrumbs"] = {"values": crumbs}
        return event

    def _mask_variables(self, frame: dict[str, Any]) -> None:
        if _package_of(frame) == "jobs":  # They may hold the arguments of other jobs.
            frame.pop("vars", None)
        self._mask(frame, "vars")

    def _mask(self, part: dict[str, Any], *names: str) -> None:
        for name in part.keys() & names:
            part[name] = self._job_mask.value(_as_json(part[name]), str(name))


def _told_in(event: Any) -> list[tuple[str, Any]]:
    """The parts of an event that may name a secret which another part repeats.

    Local variables are not among them, since libraries have many a harmless `key`.
    """
    parts = [error.get("value") for error in _values(event, "exception")]
    for crumb in _values(event, "breadcrumbs"):
        parts += [crumb.get("message"), crumb.get("data")]
    parts += [event.get("message"), event.get("logentry", {}).get("formatted"), event.get("extra")]
    return [("", _as_json(part)) for part in parts]


def _attach_stack_if_wanted(event: Any) -> None:
    """The SDK would attach it after the processors, when it is too late to mask its variables."""
    has_stack = event.keys() & {"exception", "stacktrace", "threads"}
    if event.get("type") or has_stack or not sentry_sdk.get_client().options["attach_stacktrace"]:
        return
    frames = current_stacktrace()["frames"]
    while _package_of(frames[-1]) in REPORTING_PACKAGES:
        frames.pop()
    for frame in frames:
        frame.pop("vars", None)
    event["threads"] = {"values": [{"stacktrace": {"frames": frames}, "current": True}]}


def _values(event: Any, name: str) -> list[Any]:
    """Sentry takes these parts of an event both as a list and as `{"values": [...]}`."""
    part = event.get(name) or []
    return list(part.get("values", []) if isinstance(part, dict) else part)


def _without_workers_frames(frames: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Begin at the task or the project's middleware. An error of the queue keeps all its frames."""

    def is_calling(frame: dict[str, Any]) -> bool:
        return _package_of(frame) in CALLING_PACKAGES or frame.get("module") in CALLING_MODULES

    rest = dropwhile(is_calling, frames)
    return [
        each for each in rest if not str(each.get("module")).startswith(WORKER_MODULES)
    ] or frames


def _package_of(frame: dict[str, Any]) -> str:
    return str(frame.get("module")).partition(".")[0]


def _as_json(value: Any, levels: int = MOST_LEVELS) -> Any:
    """The SDK turns objects into text only after the processors, when it is too late to mask it."""
    kind = type(value)  # `isinstance` would evaluate a lazy object, which may raise.
    if value is None or issubclass(kind, int | float):
        return value
    if not issubclass(kind, Mapping | list | tuple | set | frozenset):
        return RESULT_AS_TEXT.sub("...)", value if issubclass(kind, str) else safe_repr(value))
    if not levels:
        return "..."
    if issubclass(kind, Mapping):
        items = islice(value.items(), MOST_ITEMS)
        return {str(key): _as_json(item, levels - 1) for key, item in items}
    return [_as_json(item, levels - 1) for item in islice(value, MOST_ITEMS)]
