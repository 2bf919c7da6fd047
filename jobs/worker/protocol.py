"""Every message between the supervisor and a runner. Both processes import this module.

Each runner has a socket pair of its own. A message travels as a header and then its fields, encoded
with `marshal`, which is fast and takes only plain values. Both ends are the same Python.

A task can write to any descriptor of its process, and `marshal` is not safe on damaged input. So
the header has a checksum of the length, which is tested at once, and one of the fields.
"""

import marshal
import struct
from types import UnionType
from typing import Any, NamedTuple, get_args, get_origin, get_type_hints
from zlib import crc32

from jobs.attempt.outcomes import StopReason
from jobs.store.rows import Outcome

READ_SIZE = 65_536
HEADER = struct.Struct("!4sII")

# What a runner gives to the project's `manage.py` in place of the worker's command.
RUNNER_COMMAND = ("jobs", "runner")


# From the supervisor to a runner


class Setup(NamedTuple):
    """The first message, which the runner needs before it can set Django up."""

    slots: int
    keep_connections: bool  # Whether a slot keeps its database connections between jobs.
    options: dict[str, Any]  # The fields of the supervisor's `Options`.
    verbosity: int
    script: tuple[str, bool, list[str], str] | None  # A `Script`, as a plain tuple.
    # The last two serve a runner that has no script to run.
    database_addresses: dict[str, dict[str, str]]
    uses_configurations: bool  # Whether django-configurations loads the settings.


class RunJobs(NamedTuple):
    """Run these claimed jobs. The supervisor never sends more than the runner has free slots."""

    rows: list[tuple[Any, ...]]  # Each is a `JobRow`, as a plain tuple.


class StopJob(NamedTuple):
    """Set the job's `stop_requested`, and perhaps throw an exception into its task.

    Each of these replaces the one before, so the latest is all that a runner has to remember.
    """

    job_id: str
    claim: int
    reason: StopReason
    throw: bool
    cancelled: bool  # Whether the job was cancelled, even if it is stopped for another reason.


class CloseIdleConnections(NamedTuple):
    """Another process is about to use some of this runner's slots, and so its connections."""

    for_good: bool  # Also close each busy slot's connections, once its job has ended.


# From a runner to the supervisor


class Ready(NamedTuple):
    """Django is set up, and jobs will now start without delay."""


class TaskPolicy(NamedTuple):
    """A task's `AttemptPolicy`, sent before its first job runs.

    The supervisor enforces timeouts, but it knows only the tasks that were imported when Django was
    set up. It must not import any other, because that could hang or crash it.
    """

    task: str
    timeout: float
    max_attempts: int


class Progress(NamedTuple):
    """A task has called `set_progress`."""

    job_id: str
    claim: int
    progress: str


class LogLine(NamedTuple):
    """An attempt has logged a line that `KEEP_LOGS` asks for."""

    job_id: str
    claim: int
    line: bytes  # As `jobs.attempt.logs.lines` has encoded it.


class CountsRestarted(NamedTuple):
    """A task has recorded a step, so its job's earlier failures and crashes no longer count."""

    job_id: str
    claim: int


class JobsEnded(NamedTuple):
    """These attempts have ended, and their slots are free."""

    outcomes: list[Outcome]


class Retire(NamedTuple):
    """A task has left the runner unfit for more jobs, so it should be replaced."""

    task: str
    why: str


ToRunner = Setup | RunJobs | StopJob | CloseIdleConnections
ToSupervisor = Ready | TaskPolicy | Progress | LogLine | CountsRestarted | JobsEnded | Retire
Message = ToRunner | ToSupervisor

_CLASS_BY_NAME = {each.__name__: each for each in get_args(Message)}


class BadMessage(Exception):
    """What arrived is not a message. Nothing that follows it on that socket can be trusted."""


def encode(message: Message) -> bytes:
    body = marshal.dumps((type(message).__name__, *message))
    length = len(body).to_bytes(4)
    return HEADER.pack(length, crc32(length), crc32(body)) + body


class Decoder:
    """Turns the bytes read from one socket into messages. It keeps any that is not yet whole."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    @property
    def is_inside_message(self) -> bool:
        return bool(self._buffer)

    def feed(self, data: bytes) -> list[Message]:
        buffer, messages = self._buffer, []
        buffer += data
        while len(buffer) >= HEADER.size:
            length, length_sum, body_sum = HEADER.unpack_from(buffer)
            if crc32(length) != length_sum:
                raise BadMessage("its header is damaged")
            if len(buffer) < (end := HEADER.size + int.from_bytes(length)):
                break
            if crc32(body := buffer[HEADER.size : end]) != body_sum:
                raise BadMessage("its body is damaged")
            try:
                name, *fields = marshal.loads(body)
                messages.append(_CLASS_BY_NAME[name](*fields))
            except Exception:
                raise BadMessage("it is of no known kind") from None
            del buffer[:end]
        return messages


def _classes_of_fields(shape: type) -> dict[str, Any]:
    """Return what `isinstance` needs for each field, such as `list` for `list[Outcome]`."""

    def classes(hint: Any) -> Any:
        if isinstance(hint, UnionType):
            return tuple(map(classes, get_args(hint)))
        found = get_origin(hint) or hint
        return (int, float) if found is float else found if isinstance(found, type) else object

    return {name: classes(hint) for name, hint in get_type_hints(shape).items()}


_MESSAGE_FIELDS = {each: [*_classes_of_fields(each).values()] for each in get_args(ToSupervisor)}
_OUTCOME_FIELDS = _classes_of_fields(Outcome)


def check_from_runner(message: Message) -> None:
    """Refuse a value of the wrong type now, because later it would raise in the supervisor."""
    classes = _MESSAGE_FIELDS.get(type(message))
    if classes is None or not all(map(isinstance, message, classes)):
        raise BadMessage(f"a runner sends no such {type(message).__name__}")
    if isinstance(message, JobsEnded):
        for outcome in message.outcomes:
            if not (isinstance(outcome, dict) and outcome.keys() >= Outcome.__required_keys__):
                raise BadMessage("an outcome is incomplete")
            for name, value in outcome.items():
                if value is not None and not isinstance(value, _OUTCOME_FIELDS.get(name, ())):
                    raise BadMessage("an outcome has a value of the wrong type")
