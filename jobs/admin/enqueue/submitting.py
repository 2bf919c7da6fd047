"""Enqueues the job, or stores the schedule, that a valid form describes."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest
from django.utils.translation import gettext as _

from jobs.admin.actions.answers import say_done
from jobs.admin.actions.audit_log import log_action
from jobs.admin.enqueue.original import Original
from jobs.admin.enqueue.parameters import Call
from jobs.admin.enqueue.timing_form import NAME_IS_TAKEN
from jobs.admin.permissions import can_see_secrets
from jobs.conf.database import queue_alias
from jobs.definition import registry
from jobs.definition.recurrence import Recurrence
from jobs.definition.signatures import check_call
from jobs.definition.tasks_api import Task
from jobs.enqueuing import pipeline
from jobs.enqueuing.new_job import NewJob
from jobs.enqueuing.prepared import prepare
from jobs.masking import Mask, NoMask
from jobs.masking.arguments import name_arguments
from jobs.models import Job, StoredSchedule
from jobs.reports.formatting import exact_time
from jobs.reports.next_tick import NextTick
from jobs.reports.obstacles import Obstacles
from jobs.scheduling import save_schedule
from jobs.store.connection import CallerConnection
from jobs.store.payload import clean_text, dumps, encode_arguments

MAX_ERROR_LENGTH = 1000


class Submitter:
    """Submits one call for one user, and tells them and the admin's log what came of it.

    A refusal is raised as a ValidationError, and nothing is stored then. The log never gets an
    argument, since it outlives the job and is not masked.
    """

    def __init__(
        self, request: HttpRequest, task: Task[..., Any], call: Call, original: Original | None
    ) -> None:
        self._request, self._task, self._call, self._original = request, task, call, original

    def enqueue(self, run_after: datetime | None) -> str:
        """Returns the id of the new job, or of the job that it is a duplicate of."""
        try:
            with transaction.atomic(queue_alias()):
                with self._refusing_on_error():
                    job_id, is_new = self._put_through_pipeline(run_after)
                self._log_enqueue(job_id, is_new, run_after)
        except forms.ValidationError:
            # The project's code has had the first job's secrets, and the user reads its answer.
            self._log_on_original("Tried to enqueue it again, which was refused.")
            raise
        if not is_new:
            messages.warning(self._request, self._duplicate_text())
        elif run_after:
            text = _("The job was enqueued. It is not due before %(time)s.")
            queue = self._original.job.queue if self._original else self._task.queue_name
            obstacle = Obstacles().of_queue(queue, self._task.module_path)
            say_done(self._request, text % {"time": exact_time(run_after)}, obstacle)
        else:
            say_done(self._request, _("The job was enqueued."), Obstacles().of_job_with_id(job_id))
        return job_id

    def store_schedule(self, name: str, recurrence: Recurrence) -> None:
        with transaction.atomic(queue_alias()):
            with self._refusing_on_error():
                prepared = prepare(self._task, *self._call.args, **self._call.kwargs)
                is_new = save_schedule(name, prepared, recurrence)
            if not is_new:  # It was stored since the form was checked. The rollback restores it.
                raise forms.ValidationError({"name": NAME_IS_TAKEN})
            entry = f"Stored, for {self._task.module_path}: {recurrence}."
            log_action(self._request, StoredSchedule, entry, (name, f"Stored schedule {name}"))
        tick, text = NextTick.of_stored(name), _("The schedule “%(name)s” was stored.")
        say_done(self._request, text % {"name": name}, tick.lasting_obstacle() if tick else "")

    def _put_through_pipeline(self, run_after: datetime | None) -> tuple[str, bool]:
        task, original = self._task.using(run_after=run_after), self._original
        if original:
            task = task.using(queue_name=original.job.queue, priority=original.job.priority)
        check_call(task, *self._call)
        job = NewJob(task, encode_arguments(*self._call))
        adjust = (lambda: original.pass_on_context(job)) if original else None
        enqueued = pipeline.enqueue(
            CallerConnection(), task.get_backend(), [job], after_middleware=adjust
        )
        return enqueued.results[0].id, enqueued.results[0].id == job.id

    def _log_enqueue(self, job_id: str, is_new: bool, run_after: datetime | None) -> None:
        entry = "Enqueued by hand" if is_new else "Enqueued a duplicate by hand"
        if run_after:
            entry += f", for {exact_time(run_after)}"
        if self._original:
            entry += f", from the job {self._original.job.id}"
        self._log_on_original(f"Enqueued again, as {job_id}.")
        log_action(self._request, Job, f"{entry}.", (job_id, f"{self._task.module_path} {job_id}"))

    def _log_on_original(self, entry: str) -> None:
        if self._original:
            log_action(self._request, Job, entry, (self._original.job.id, str(self._original.job)))

    def _duplicate_text(self) -> str:
        if registry.options_of(self._task).debounce:
            return _(
                "No new job was made, because the task is debounced and this job had not started. "
                "It has your arguments now."
            )
        return _(
            "No new job was made, because the task is unique and yours is a duplicate of this job. "
            "It keeps its own arguments and its own time."
        )

    @contextmanager
    def _refusing_on_error(self) -> Iterator[None]:
        """Middleware and key functions are the project's code, so any error can be a refusal."""
        try:
            yield
        except Exception as error:
            cause = " ".join(error.messages) if isinstance(error, forms.ValidationError) else error
            text = " ".join([f"{type(error).__name__}: {cause}", *getattr(error, "__notes__", ())])
            # It is masked before it is cut, because a secret is harder to recognize in part.
            masked = clean_text(self._mask().text(text), MAX_ERROR_LENGTH)
            raise forms.ValidationError(masked) from None

    def _mask(self) -> Mask:
        if can_see_secrets(self._request):
            return NoMask()
        named = name_arguments(self._task.module_path, dumps(self._call))
        return self._original.mask.knowing(named) if self._original else Mask(named)
