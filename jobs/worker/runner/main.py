"""Where a runner process starts: it sets Django up, and then runs what the supervisor sends."""

import fcntl
import os
import signal
import socket
from functools import partial

from jobs.attempt.observing import flush_observers
from jobs.conf.logs import worker_logging
from jobs.conf.options import Options, backend_alias
from jobs.definition.middleware import middleware_instances
from jobs.definition.tasks_api import task_backends
from jobs.worker import protocol
from jobs.worker.runner.connections import manage_connections
from jobs.worker.runner.inbox import Inbox
from jobs.worker.runner.outbox import Outbox
from jobs.worker.runner.slots import Slots
from jobs.worker.runner.startup import set_up_django
from jobs.worker.runner.stoppable import STOP_SIGNAL, handle_stop_signal
from jobs.worker.runner.threads import run_or_exit, start_thread

FLUSH_WITHIN = 2.0  # The supervisor kills a runner that takes much longer to exit.


def main(channel_fd: int, lifeline_fd: int) -> None:
    _set_up_signals()
    _die_with_supervisor(lifeline_fd)
    channel = socket.socket(fileno=channel_fd)
    channel.set_inheritable(False)

    decoder = protocol.Decoder()
    messages: list[protocol.Message] = []
    while not messages:
        if not (data := channel.recv(protocol.READ_SIZE)):
            return
        messages = decoder.feed(data)
    setup = messages.pop(0)
    assert isinstance(setup, protocol.Setup)
    set_up_django(setup, then=partial(_serve, setup, channel, decoder, messages))


def _serve(
    setup: protocol.Setup,
    channel: socket.socket,
    decoder: protocol.Decoder,
    early_messages: list[protocol.Message],
) -> None:
    # The project's start-up may have set handlers of its own, or given all sockets a timeout.
    _set_up_signals()
    channel.setblocking(True)
    # A child that a task forks must still end on these, which `multiprocessing` relies on.
    os.register_at_fork(after_in_child=_restore_signals)
    middleware_instances()  # If one cannot be made, that is no job's fault and costs no attempt.
    manage_connections()

    backend_class = type(task_backends[backend_alias()])
    options, send = Options(**setup.options), Outbox(channel).send
    slots = Slots(setup.slots, options, backend_class, send, setup.keep_connections)
    inbox = Inbox(channel, decoder, slots)
    with worker_logging(setup.verbosity):
        inbox.handle(early_messages)
        start_thread(inbox.listen)
        send(protocol.Ready())
        # The main thread is the first slot.
        run_or_exit(partial(slots.serve, inbox.read_until) if setup.slots == 1 else slots.serve)
        flush_observers(FLUSH_WITHIN)


def _set_up_signals() -> None:
    # An init system sends SIGTERM to every process of the service, but it is for the supervisor to
    # decide when jobs stop. A handler that does nothing is used, and not SIG_IGN, because the
    # programs that a task starts would inherit SIG_IGN.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *args: None)
    signal.signal(STOP_SIGNAL, handle_stop_signal)
    # Whatever started the worker may have blocked signals, and a mask passes to every program.
    signal.pthread_sigmask(signal.SIG_SETMASK, [])


def _restore_signals() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)


def _die_with_supervisor(lifeline: int) -> None:
    """Have the kernel kill this process group when the supervisor's end of the pipe closes.

    That also ends the programs that tasks have started, and it works while a task holds the GIL.
    Only Linux can do this. Elsewhere the inbox does the killing, as soon as its thread gets to run.
    """
    os.set_inheritable(lifeline, False)
    if hasattr(fcntl, "F_SETSIG"):
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
