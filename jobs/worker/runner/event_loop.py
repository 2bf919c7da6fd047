"""The event loop that a runner's `async def` tasks share.

This is the queue's only use of a private part of asgiref. If a new asgiref breaks it,
tests/jobs/test_library_internals.py says so.
"""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from asgiref.sync import SyncToAsync, async_to_sync

_loop: asyncio.AbstractEventLoop | None = None
_start_lock = threading.Lock()


def run_on_shared_loop(function: Callable[..., Coroutine[Any, Any, Any]], *args: object) -> Any:
    """Run a coroutine function on the process's loop, and wait for it on the calling thread.

    `async_to_sync` is used so that the task's `sync_to_async` calls come back to this thread, and
    so to the slot's database connection. Left alone, it would start a thread and a loop for every
    job, and async jobs would miss their speed target. So it is told of our loop in the way that it
    is told of the server's loop under ASGI.
    """
    SyncToAsync.threadlocal.main_event_loop = _loop or _start_loop()
    SyncToAsync.threadlocal.main_event_loop_pid = os.getpid()
    try:
        return async_to_sync(function)(*args)
    finally:
        SyncToAsync.threadlocal.main_event_loop = None


def _start_loop() -> asyncio.AbstractEventLoop:
    global _loop
    with _start_lock:
        if _loop is None:
            _loop = asyncio.new_event_loop()
            threading.Thread(target=_serve, args=[_loop], name="jobs-loop", daemon=True).start()
        return _loop


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        # When a task raises one of these, asyncio hands it to whoever awaits the task, and then
        # also lets it out of the loop. The other tasks still need the loop.
        with suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()
