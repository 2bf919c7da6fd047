"""The Django database connections that a runner's tasks use."""

import logging
from typing import Any

from django.core.exceptions import SynchronousOnlyOperation
from django.db import connections
from psycopg.pq import TransactionStatus

logger = logging.getLogger("jobs.worker")


class SlotConnections:
    """Owns one slot's connections, and makes them fit for the next job after each job.

    Django keeps connections by thread, so this must be made on the slot's own thread.
    """

    def __init__(self) -> None:
        self._wrappers: list[Any] = list(connections.all())

    def reset_after(self, task_path: str) -> None:
        for index, wrapper in enumerate(self._wrappers):
            if wrapper.connection is None and not wrapper.in_atomic_block:
                continue
            left_open = _is_in_transaction(wrapper)
            if not left_open and not wrapper.errors_occurred and _keep_for_next_job(wrapper):
                continue
            if left_open:
                logger.warning("%s left a transaction open. It was rolled back.", task_path)
            if wrapper.connection is not None:
                wrapper.connection.close()
            # The wrapper is replaced too, because it may still believe that it is in a transaction.
            fresh = connections.create_connection(wrapper.alias)
            connections[wrapper.alias] = self._wrappers[index] = fresh

    def close(self) -> None:
        """Another thread may call this, but only while the slot is idle."""
        for wrapper in self._wrappers:
            wrapper.inc_thread_sharing()
            wrapper.close()
            wrapper.dec_thread_sharing()


def _keep_for_next_job(wrapper: Any) -> bool:
    """Have Django check the connection before its next use, and return whether that worked."""
    try:
        wrapper.close_if_unusable_or_obsolete()  # Django calls this after each request too.
    except SynchronousOnlyOperation:  # The task has left an event loop running on this thread.
        return False
    wrapper.queries_log.clear()
    return True


def _is_in_transaction(wrapper: Any) -> bool:
    if wrapper.in_atomic_block or wrapper.autocommit != wrapper.settings_dict["AUTOCOMMIT"]:
        return True
    # The task may also have sent its own BEGIN, of which Django knows nothing.
    return wrapper.vendor == "postgresql" and wrapper.connection.pgconn.transaction_status not in (
        TransactionStatus.IDLE,
        TransactionStatus.UNKNOWN,  # The connection is closed, which Django's check will find.
    )
