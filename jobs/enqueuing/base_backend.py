"""What enqueueing needs of the backend. `jobs.backend.PostgresBackend` adds the rest."""

from functools import cached_property

from jobs.conf.options import read_options
from jobs.definition.tasks_api import BaseTaskBackend
from jobs.store.connection import CallerConnection


class BaseQueueBackend(BaseTaskBackend):
    """A backend whose jobs go through the pipeline, unlike the immediate one or another queue's."""

    @cached_property
    def _notifies(self) -> bool:
        """Reading the options takes too long for every enqueue, and a backend's never change."""
        return read_options(self.options)[0].notify

    def caller_connection(self) -> CallerConnection:
        return CallerConnection(notifies=self._notifies)
