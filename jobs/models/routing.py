"""Keeps every query of the queue, reads included, on the database that it writes to."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self, TypeVar

from django.db import models

from jobs.conf.database import queue_alias

M = TypeVar("M", bound=models.Model)


class QueueManager(models.Manager[M]):
    """Never reads from a replica, which may lag behind the workers."""

    def get_queryset(self) -> models.QuerySet[M]:
        return super().get_queryset().using(self._db or queue_alias())


class QueueModel(models.Model):
    """The base of all the queue's models."""

    objects: ClassVar[QueueManager[Self]] = QueueManager()

    class Meta:
        abstract = True
        base_manager_name = "objects"
        default_permissions: ClassVar[Sequence[str]] = ()


def job_reference(**options: Any) -> dict[str, Any]:
    """Return the options of a foreign key to a job.

    It has no constraint in the database, because that would run a trigger on each write to a job.
    The cleaner deletes such rows together with their job.
    """
    return {"on_delete": models.DO_NOTHING, "db_constraint": False, **options}
