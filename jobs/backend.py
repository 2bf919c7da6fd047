"""The backend for Django's Tasks API."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from django.apps import apps
from django.core.checks import CheckMessage
from django.core.exceptions import ImproperlyConfigured

from jobs.checks import check_app_is_installed
from jobs.conf.requirements import missing_app
from jobs.conf.values import plain_text
from jobs.definition import registry
from jobs.definition.django_internals import set_field
from jobs.definition.flavours import Flavour, flavour_of, flavour_of_backend
from jobs.definition.queue_names import check_queue_name
from jobs.definition.routing import route
from jobs.definition.signatures import check_call
from jobs.definition.tasks_api import InvalidTask, Task, TaskResult
from jobs.enqueuing import pipeline
from jobs.enqueuing.base_backend import BaseQueueBackend
from jobs.enqueuing.new_job import NewJob
from jobs.store import results
from jobs.store.payload import encode_arguments


class PostgresBackend(BaseQueueBackend):
    """Stores jobs in the project's database. Django makes one instance for each thread."""

    supports_async_task = True
    supports_defer = True
    supports_get_result = True
    supports_priority = True

    _last_valid_task: object = None

    @cached_property
    def _flavour(self) -> Flavour:
        return flavour_of_backend(self)

    @property
    def task_class(self) -> type[Task[..., Any]]:  # type: ignore[override]
        """Each API's decorator asks its backend which class to make."""
        return self._flavour.task_class

    def check(self, **kwargs: Any) -> list[CheckMessage]:
        return check_app_is_installed()

    def validate_task(self, task: Task[..., Any]) -> None:
        """Django calls this when a task is defined, and the pipeline before each enqueue."""
        if task is self._last_valid_task:  # A task cannot change, so a loop checks it only once.
            return
        # Without the app, a task's definition may be the first of the queue's code to run. That is
        # often while the system checks import the URLconf, when it is too late to add a check.
        if apps.apps_ready and (fault := missing_app()):
            raise ImproperlyConfigured(fault)
        try:
            route(task)
            super().validate_task(task)
            check_queue_name(task.queue_name)
        except (InvalidTask, ValueError) as error:
            raise flavour_of(task).invalid_task(str(error)) from None
        if type(task.queue_name) is not str or type(task.priority) is not int:
            set_field(task, "queue_name", plain_text(task.queue_name))
            set_field(task, "priority", int(task.priority))
        registry.remember(task)
        self._last_valid_task = task

    def enqueue(
        self, task: Task[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> TaskResult[Any, Any]:
        check_call(task, args, kwargs)
        job = NewJob(task, encode_arguments(tuple(args), dict(kwargs)))
        return pipeline.enqueue(self.caller_connection(), self, [job]).results[0]

    def get_result(self, result_id: str) -> TaskResult[Any, Any]:
        if job_id := results.parse_job_id(result_id):
            for result in results.load(self.caller_connection(), [job_id]):
                return result
        raise self._flavour.result_does_not_exist(f"There is no job {result_id!r:.60}.")
