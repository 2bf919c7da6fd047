"""The views with which a caller polls or cancels a job that it submitted."""

import json
from datetime import UTC, datetime
from uuid import UUID

from django.http import HttpRequest, HttpResponse, JsonResponse

from jobs import control
from jobs.masking import Mask
from jobs.models import Job
from jobs.reports.clock import as_aware
from jobs.reports.job_secrets import read_mask
from jobs.store.states import FINISHED, State
from jobs.views.endpoint import ApiError, Caller, endpoint


def public_status(state: str) -> str:
    """The `status` that callers see. Every way of waiting to run is "queued" to them."""
    return state if state in (State.RUNNING, *FINISHED) else "queued"


@endpoint("GET", "HEAD")
def show_job(request: HttpRequest, caller: Caller, job_id: str, **_: object) -> HttpResponse:
    return _job_response(_get_callers_job(caller, job_id))


@endpoint("POST")
def cancel_job(request: HttpRequest, caller: Caller, job_id: str, **_: object) -> HttpResponse:
    cancelled = control.cancel(str(_get_callers_job(caller, job_id).id))
    job = _get_callers_job(caller, job_id)  # Read again, for its state after the cancel.
    # A job that was already cancelled is no error, so that a caller can safely repeat the request.
    if not cancelled and job.state in (State.COMPLETED, State.FAILED):
        raise ApiError(409, f"The job cannot be cancelled, because it has already {job.state}.")
    return _job_response(job)


def _get_callers_job(caller: Caller, job_id: str) -> Job:
    """Another caller's job gets the same answer as a missing one, so its id gives nothing away."""
    try:
        return Job.objects.filter(id=UUID(job_id), submissions__caller=caller.id)[0]
    except (ValueError, IndexError):
        raise ApiError(
            404,
            "There is no such job for this API key and client key. "
            "Finished jobs are deleted after a while.",
        ) from None


def _job_response(job: Job) -> HttpResponse:
    error, progress = None, json.loads(job.progress or "null")
    # The view's `clean` or a step may have brought a secret, which the caller must not learn.
    mask = read_mask(job) if job.error_type or progress else Mask()
    if progress:
        progress["message"] = mask.message(progress["message"])
    if job.error_type and job.state != State.COMPLETED:
        class_name, message = job.error_type.rpartition(".")[2], mask.message(job.error_message)
        error = ": ".join(filter(None, [class_name, message]))
    return JsonResponse(
        {
            "job_id": job.id,
            "status": public_status(job.state),
            "attempts": job.attempt,
            "progress": progress,
            "result": json.loads(job.result or "null") if job.state == State.COMPLETED else None,
            "error": error,
            "created_at": _in_utc(job.created_at),
            "started_at": _in_utc(job.started_at),
            "finished_at": _in_utc(job.finished_at),
        }
    )


def _in_utc(moment: datetime | None) -> datetime | None:
    return moment and as_aware(moment).astimezone(UTC)
