"""Prepares jobs for the admin's templates, with secrets masked unless the user may see them."""

import json
from collections.abc import Iterable
from functools import cached_property
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext as _

from jobs.admin.call_presenter import CallPresenter, argument_columns, format_json
from jobs.admin.permissions import can_see_secrets
from jobs.attempt.policy import AttemptPolicy
from jobs.conf.options import current_options
from jobs.masking import HIDDEN, Mask
from jobs.masking.arguments import NamedArguments
from jobs.models import Job
from jobs.reports.job_secrets import JobSecrets, read_job_secrets
from jobs.reports.suspension import suspended_in
from jobs.store.states import FINISHED, State, StepKind

# The states in which the admin offers Retry, and those in which it offers Cancel.
RETRIABLE_STATES = ("scheduled", "retryable", "failed", "cancelled")
CANCELLABLE_STATES = ("scheduled", "waiting", "available", "running", "retryable")


class Viewer:
    """The user who is looking at a page. It makes the presenters for one request.

    With no request, it stands for any user who may not see secrets.
    """

    def __init__(self, request: HttpRequest | None) -> None:
        self.sees_secrets = request is not None and can_see_secrets(request)
        # Looking up a task that no longer imports is slow, so each task is looked up once.
        self._max_attempts: dict[str, int] = {}

    def present(self, job: Job) -> "JobPresenter":
        """For a job that was read with all of its columns."""
        return self.present_all([job])[0]

    def present_all(self, jobs: list[Job]) -> list["JobPresenter"]:
        """Like `present`, for several jobs at the cost of one."""
        secrets = self._job_secrets(jobs)
        return [
            JobPresenter(job, self, job.arguments, len(job.arguments), secrets.get(job.id))
            for job in jobs
        ]

    def present_rows(self, jobs: QuerySet[Job]) -> list["JobPresenter"]:
        """For the rows of a table.

        Arguments and results can be a megabyte each, so results and large arguments stay in the
        database. The exception is a job with an error or a progress message to mask, because the
        mask learns the secrets from the arguments.
        """
        has_text = Q(error_type__isnull=False) | Q(state=State.RUNNING, progress__isnull=False)
        columns = argument_columns(Q() if self.sees_secrets else has_text)
        rows: QuerySet[Any] = jobs.defer("arguments", "result").annotate(**columns)
        secrets = self._job_secrets(rows)
        return [
            JobPresenter(job, self, job.needed_arguments, job.arguments_size, secrets.get(job.id))
            for job in rows
        ]

    def present_by_id(self, ids: Iterable[UUID]) -> dict[UUID, "JobPresenter"]:
        """Like `present_rows`. A job that has been deleted is left out."""
        presenters = self.present_rows(Job.objects.filter(id__in=list(ids)))
        return {presenter.job.id: presenter for presenter in presenters}

    def max_attempts(self, task_path: str) -> int:
        if task_path not in self._max_attempts:
            policy = AttemptPolicy.of_path(task_path, current_options())
            self._max_attempts[task_path] = policy.max_attempts
        return self._max_attempts[task_path]

    def _job_secrets(self, jobs: Iterable[Job]) -> dict[UUID, JobSecrets]:
        return {} if self.sees_secrets else read_job_secrets([job.id for job in jobs])


class JobPresenter(CallPresenter):
    """One job as one viewer may see it.

    Templates must take arguments, meta, keys, error, progress and result from here, since `job` has
    them unmasked.
    """

    def __init__(
        self,
        job: Job,
        viewer: Viewer,
        arguments_json: str | None,
        arguments_size: int,
        job_secrets: JobSecrets | None,
    ) -> None:
        super().__init__(job, arguments_json, arguments_size, sees_secrets=viewer.sees_secrets)
        self.job = job
        self.job_secrets = job_secrets or JobSecrets()
        self._viewer = viewer

    @cached_property
    def mask(self) -> Mask:
        """Any part of a job may repeat a secret from any other, so one mask serves them all."""
        return self.job_secrets.added_to(self._mask_of_call())

    def message(self, text: str | None) -> str:
        """An error, a traceback or a progress message. It is empty unless all secrets are known."""
        return self.mask.message(text)

    @cached_property
    def error(self) -> str:
        return self.message(self.job.error_message)

    @property
    def error_is_past(self) -> bool:
        """Whether the job has got beyond its latest error."""
        return self.job.state == State.COMPLETED or self.suspended_in is not None

    @property
    def suspended_in(self) -> StepKind | None:
        return suspended_in(self.job)

    @property
    def fair_key(self) -> str | None:
        return self._mask_key(self.job.fair_key)

    @cached_property
    def limit(self) -> dict[str, str | None]:
        """The limit's name, and the job's key under it if the limit has keys."""
        label = self.job.limit_label
        name, key = json.loads(label) if label else (self.job.task, None)
        return {"name": name, "key": self._mask_key(key)}

    def _mask_key(self, key: str | None) -> str | None:
        """A key is often one of the arguments, so it is treated like an error that repeats one."""
        return key and (self.mask.text(key) if self.knows_arguments else HIDDEN)

    def result(self) -> str:
        result = json.loads(self.job.result or "null")
        return format_json(self.mask_for([("", result)]).value(result))

    def mask_for(self, values: NamedArguments) -> Mask:
        """The mask for showing a result or some steps, even if the job had too much to read."""
        return self.mask if self.job_secrets.are_known else self.mask.knowing(values)

    @cached_property
    def progress(self) -> dict[str, Any] | None:
        if not self.job.progress:
            return None
        progress: dict[str, Any] = json.loads(self.job.progress)
        return progress | {"message": self.message(str(progress.get("message") or ""))}

    def attempts(self) -> str:
        """Such as "3 of 25": the attempts that have begun, and the most that the job can have.

        Only failed attempts count toward `max_attempts`. Any other, such as one that a shutdown
        interrupted, raises both numbers.
        """
        job = self.job
        remaining = self._viewer.max_attempts(job.task) - job.failures
        if job.state in (State.RUNNING, State.COMPLETED):
            remaining -= 1  # The latest attempt has begun, but is not among the failures.
        # A job that is waiting to run gets an attempt even if it has none left, as after Retry.
        at_least = 0 if job.state in (State.RUNNING, *FINISHED) else 1
        limit = job.attempt + max(remaining, at_least)
        return _("%(count)d of %(limit)d") % {"count": job.attempt, "limit": limit}

    @property
    def runs_later(self) -> bool:
        """Whether the job is waiting for the time of its next attempt."""
        return self.job.state in (State.SCHEDULED, State.RETRYABLE)

    @property
    def can_retry(self) -> bool:
        return self.job.state in RETRIABLE_STATES

    @property
    def can_cancel(self) -> bool:
        return self.job.state in CANCELLABLE_STATES and not self.job.cancel_requested
