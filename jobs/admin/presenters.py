"""Prepares jobs for the admin's templates, with secrets masked unless the user may see them."""

import json
from collections.abc import Iterable
from functools import cached_property
from typing import Any
from uuid import UUID

from django.db.models import Case, F, Func, IntegerField, Q, QuerySet, When
from django.db.models.lookups import LessThan
from django.http import HttpRequest
from django.template.defaultfilters import filesizeformat
from django.utils.translation import gettext as _

from jobs.admin.permissions import can_see_secrets
from jobs.attempt.policy import AttemptPolicy
from jobs.conf.options import current_options
from jobs.masking import Mask, NoMask
from jobs.masking.arguments import NamedArguments, name_arguments, name_meta
from jobs.models import Job
from jobs.store.states import FINISHED, State

# The states in which the admin offers Retry, and those in which it offers Cancel.
RETRIABLE_STATES = ("scheduled", "retryable", "failed", "cancelled")
CANCELLABLE_STATES = ("scheduled", "waiting", "available", "running", "retryable")

# A table previews a job's arguments on one line. Of larger arguments it shows only the size.
MAX_PREVIEWED_BYTES = 20_000
PREVIEW_LENGTH, PREVIEW_VALUE_LENGTH, PREVIEW_VALUES = 120, 60, 12

# A job's own page indents a value that is longer than a line, and cuts one that is huge.
LINE_LENGTH, MAX_VALUE_LENGTH = 80, 200_000


class Viewer:
    """The user who is looking at a page. It makes the presenters for one request."""

    def __init__(self, request: HttpRequest) -> None:
        self.sees_secrets = can_see_secrets(request)
        # Looking up a task that no longer imports is slow, so each task is looked up once.
        self._max_attempts: dict[str, int] = {}

    def present(self, job: Job) -> "JobPresenter":
        """For a job that was read with all of its columns."""
        return JobPresenter(job, self, job.arguments, len(job.arguments))

    def present_rows(self, jobs: QuerySet[Job]) -> list["JobPresenter"]:
        """For the rows of a table.

        Arguments and results can be a megabyte each, so results and large arguments stay in the
        database. The exception is a job with an error or a progress message to mask, because the
        mask learns the secrets from the arguments.
        """
        size = Func("arguments", function="octet_length", output_field=IntegerField())
        needed = Q(LessThan(size, MAX_PREVIEWED_BYTES))
        if not self.sees_secrets:
            needed |= Q(error_type__isnull=False) | Q(state=State.RUNNING, progress__isnull=False)
        rows = jobs.defer("arguments", "result").annotate(
            arguments_size=size, needed_arguments=Case(When(needed, then=F("arguments")))
        )
        return [JobPresenter(job, self, job.needed_arguments, job.arguments_size) for job in rows]

    def present_by_id(self, ids: Iterable[UUID]) -> dict[UUID, "JobPresenter"]:
        """Like `present_rows`. A job that has been deleted is left out."""
        presenters = self.present_rows(Job.objects.filter(id__in=list(ids)))
        return {presenter.job.id: presenter for presenter in presenters}

    def max_attempts(self, task_path: str) -> int:
        if task_path not in self._max_attempts:
            policy = AttemptPolicy.of_path(task_path, current_options())
            self._max_attempts[task_path] = policy.max_attempts
        return self._max_attempts[task_path]


class JobPresenter:
    """One job as one viewer may see it.

    Templates must take arguments, meta, error, progress and result from here, since `job` has them
    unmasked. `arguments_json` is None if the arguments were too large to be read.
    """

    def __init__(
        self, job: Job, viewer: Viewer, arguments_json: str | None, arguments_size: int
    ) -> None:
        self.job = job
        self._viewer = viewer
        self._arguments_json = arguments_json
        self._arguments_size = arguments_size

    @cached_property
    def _arguments(self) -> NamedArguments:
        return name_arguments(self.job.task, self._arguments_json) if self._arguments_json else []

    @cached_property
    def _meta(self) -> NamedArguments:
        return name_meta(self.job.meta)

    @cached_property
    def mask(self) -> Mask:
        return NoMask() if self._viewer.sees_secrets else Mask([*self._arguments, *self._meta])

    @property
    def can_show_errors(self) -> bool:
        """Without the arguments the mask does not know the secrets, so no error may be shown."""
        return self._viewer.sees_secrets or self._arguments_json is not None

    def arguments(self) -> list[tuple[str, str]]:
        return self._format(self._arguments)

    def meta(self) -> list[tuple[str, str]]:
        return self._format(self._meta)

    def _format(self, named: NamedArguments) -> list[tuple[str, str]]:
        """The name and the formatted value of each."""
        return [
            (_truncate(name), _format_json(self.mask.value(value, name))) for name, value in named
        ]

    def arguments_preview(self) -> str:
        if self._arguments_size >= MAX_PREVIEWED_BYTES:
            return _("%(size)s of arguments") % {"size": filesizeformat(self._arguments_size)}
        parts = []
        for name, value in self._arguments[:PREVIEW_VALUES]:
            text = json.dumps(self.mask.value(value, name), ensure_ascii=False)
            text = _truncate(text, PREVIEW_VALUE_LENGTH)
            parts.append(f"{name}={text}" if name else text)
        return _truncate(", ".join(parts), PREVIEW_LENGTH)

    @cached_property
    def error(self) -> str:
        return self.mask.text(self.job.error_message or "") if self.can_show_errors else ""

    def result(self) -> str:
        return _format_json(self.mask.value(json.loads(self.job.result or "null")))

    @cached_property
    def progress(self) -> dict[str, Any] | None:
        if not self.job.progress:
            return None
        progress: dict[str, Any] = json.loads(self.job.progress)
        return progress | {"message": self.mask.text(str(progress.get("message") or ""))}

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


def _format_json(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    if len(text) > LINE_LENGTH:
        text = json.dumps(value, ensure_ascii=False, indent=2)
    return _truncate(text)


def _truncate(text: str, length: int = MAX_VALUE_LENGTH) -> str:
    """Also escapes lone surrogates, which JSON can hold but a UTF-8 page cannot."""
    text = text.encode(errors="backslashreplace").decode()
    return text if len(text) <= length else f"{text[: length - 1]}…"
