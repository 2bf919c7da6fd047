"""The states of a job, the ways in which an attempt can end, and the kinds of step."""

from django.db.models import TextChoices
from django.utils.translation import gettext_lazy as _


class State(TextChoices):
    """Where a job stands. docs/architecture.md has the diagram."""

    SCHEDULED = "scheduled", _("scheduled")
    WAITING = "waiting", _("waiting")
    AVAILABLE = "available", _("available")
    RUNNING = "running", _("running")
    RETRYABLE = "retryable", _("retryable")
    COMPLETED = "completed", _("completed")
    FAILED = "failed", _("failed")
    CANCELLED = "cancelled", _("cancelled")


FINISHED = ("completed", "failed", "cancelled")
FINISHED_SQL = str(FINISHED)  # Python writes this tuple just as SQL writes a list for IN.


class Ending(TextChoices):
    """How a kept attempt ended. An attempt that completes, snoozes or is suspended is not kept."""

    FAILED = "failed", _("failed")
    TIMED_OUT = "timed_out", _("timed out")
    ABANDONED = "abandoned", _("abandoned")
    INTERRUPTED = "interrupted", _("interrupted")
    CANCELLED = "cancelled", _("cancelled")


class StepKind(TextChoices):
    """What a row of `jobs_step` records."""

    STEP = "step", _("step")
    SLEEP = "sleep", _("sleep")
    JOBS = "jobs", _("wait for jobs")
    EVENT = "event", _("wait for an event")
    SENT = "sent", _("event")  # Or the timeout that has taken the event's place.


def state_after_cancel(state: str) -> str:
    """Return what becomes of a job that was cancelled during an attempt that led to `state`.

    Work that was done stays done. In every other case the cancel wins, so there is no retry.
    """
    return state if state == "completed" else "cancelled"
