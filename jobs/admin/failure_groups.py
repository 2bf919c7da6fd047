"""Prepares the groups of failures for the pages that list them."""

from collections.abc import Sequence
from typing import Any

from django.utils.http import urlencode

from jobs.admin.presenters import Viewer
from jobs.admin.queries.cause_tokens import token_for_cause
from jobs.admin.queries.selection import NOT_RECORDED
from jobs.models import Attempt, Job, TaskPause
from jobs.reports.failures import FailureGroup, read_cause

MAX_TRACEBACK_LINES = 30


def failures_by_state(
    groups: Sequence[FailureGroup], pauses: Sequence[TaskPause], viewer: Viewer
) -> dict[str, list[dict[str, Any]]]:
    """Each group of failures, with its sample job and that job's latest traceback."""
    ids = [group.sample_id for group in groups]
    attempts = Attempt.objects.filter(job__in=ids).order_by("job_id", "-number")
    tracebacks = dict(attempts.distinct("job_id").values_list("job_id", "traceback"))
    # The masks are made last, so that they know every step whose secret a traceback can repeat.
    samples = viewer.present_by_id(ids)
    by_state: dict[str, list[dict[str, Any]]] = {}
    for group in groups:
        sample = samples.get(group.sample_id)  # It may have been deleted since it was chosen.
        traceback = _last_lines(sample.message(tracebacks.get(sample.job.id))) if sample else ""
        is_paused = any(group.task in pause.paths for pause in pauses)
        by_state.setdefault(group.state, []).append(
            {
                "group": group,
                "sample": sample,
                "traceback": traceback,
                "query": urlencode({"state": group.state} | _filters(group, group.cause)),
                "is_paused": is_paused,
            }
        )
    return by_state


def query_for_same_cause(job: Job) -> str:
    """The query string that lists the retryable and failed jobs with this job's cause."""
    return urlencode(_filters(job, read_cause(job)))


def _last_lines(traceback: str) -> str:
    lines = traceback.splitlines()
    if len(lines) > MAX_TRACEBACK_LINES:
        lines = ["…", *lines[-MAX_TRACEBACK_LINES:]]
    return "\n".join(lines)


def _filters(failure: FailureGroup | Job, cause: int) -> dict[str, str]:
    """The cause alone selects the jobs. The others show the user what was selected."""
    return {
        "task": failure.task,
        "error": failure.error_type or NOT_RECORDED,
        "place": failure.error_place or NOT_RECORDED,
        "cause": token_for_cause(cause),
    }
