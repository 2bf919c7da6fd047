"""Tells whether an upload is waiting for its job, and finds out why for staff."""

import io
from datetime import timedelta

from django.core.management import CommandError, call_command
from django.db.models.functions import Now
from django.utils.functional import cached_property

from eventail.files.models import NOT_PROCESSED, File, Picture
from jobs.models import Job

# A worker with a free slot starts the job at once, so an upload of this age is being held up.
WAITING_AFTER = timedelta(seconds=10)


class Progress:
    """How far the processing of a picture's latest upload has come."""

    def __init__(self, picture: Picture) -> None:
        self._picture = picture

    @cached_property
    def _job_state(self) -> str | None:
        if self._picture.job_id is None:
            return None
        return Job.objects.filter(id=self._picture.job_id).values_list("state", flat=True).first()

    def error(self) -> str:
        """Why the upload was not used, or an empty string.

        A job that fails has its hook record that. A cancelled or deleted one records nothing.
        """
        if self._picture.state != Picture.State.PROCESSING:
            return self._picture.error
        if not self._picture.job_id or self._job_state not in ("failed", "cancelled", None):
            return ""
        # The job may have recorded its own reason, and ended, since the picture was read.
        settled = Picture.objects.filter(pk=self._picture.pk).exclude(
            state=Picture.State.PROCESSING
        )
        recorded = settled.values_list("error", flat=True).first()
        return NOT_PROCESSED if recorded is None else recorded

    def is_waiting(self) -> bool:
        old_files = File.objects.filter(created_at__lt=Now() - WAITING_AFTER)
        is_old = old_files.filter(pk=self._picture.upload_id).exists()
        return is_old and self._job_state != "running"

    def reasons_for_waiting(self) -> list[str]:
        """Sentences for staff: what became of the job, and what is wrong with the queue."""
        reasons = _queue_problems()
        if self._job_state == "retryable":
            reasons.insert(0, "Its job has failed and will be tried again.")
        return reasons or ["The workers are busy with other jobs."]


def _queue_problems() -> list[str]:
    """Ask `manage.py jobs check`, which is the queue's public report on its own health."""
    output = io.StringIO()
    try:
        call_command("jobs", "check", stdout=output)
    except CommandError as error:
        return str(error).splitlines()
    lines = output.getvalue().splitlines()
    return [line.removeprefix("Warning: ") for line in lines if line.startswith("Warning: ")]
