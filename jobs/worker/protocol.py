"""Every message between the supervisor and a runner. Both processes import this module.

Each runner has a socket pair of its own. A message travels as its length and then its fields,
encoded with `marshal`, which is fast and takes only plain values. Both ends are the same Python.
"""

import marshal
from typing import Any, NamedTuple, get_args

from jobs.attempt.outcomes import StopReason
from jobs.store.rows import Outcome

READ_SIZE = 65_536
HEADER_SIZE = 4


# From the supervisor to a runner


class Setup(NamedTuple):
    """The first message, which the runner needs before it can set Django up."""

    slots: int
    keep_connections: bool  # Whether a slot keeps its database connections between jobs.
    options: dict[str, Any]  # The fields of the supervisor's `Options`.
    verbosity: int
    database_addresses: dict[str, dict[str, str]]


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


class JobsEnded(NamedTuple):
    """These attempts have ended, and their slots are free."""

    outcomes: list[Outcome]


ToRunner = Setup | RunJobs | StopJob | CloseIdleConnections
ToSupervisor = Ready | TaskPolicy | Progress | JobsEnded
Message = ToRunner | ToSupervisor

_CLASS_BY_NAME = {each.__name__: each for each in get_args(Message)}


def encode(message: Message) -> bytes:
    body = marshal.dumps((type(message).__name__, *message))
    return len(body).to_bytes(HEADER_SIZE) + body


class Decoder:
    """Turns the bytes read from one socket into messages. It keeps any that is not yet whole."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> list[Message]:
        buffer, messages = self._buffer, []
        buffer += data
        while len(buffer) >= (end := HEADER_SIZE + int.from_bytes(buffer[:HEADER_SIZE])):
            name, *fields = marshal.loads(buffer[HEADER_SIZE:end])
            messages.append(_CLASS_BY_NAME[name](*fields))
            del buffer[:end]
        return messages
