"""`submit`, which makes a view that enqueues a job for each POST."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.db import IntegrityError, connections, transaction
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import NoReverseMatch, reverse

from jobs.conf.database import queue_alias
from jobs.definition import registry
from jobs.enqueuing.callers import enqueue_for_caller
from jobs.exceptions import TooLarge, UnstorableValue
from jobs.models.api import ApiKey, Submission, digest
from jobs.views.endpoint import ApiError, Caller, View, endpoint
from jobs.views.json_body import read_json_body
from jobs.views.polling import public_status

Clean = Callable[[HttpRequest, Any], Any]


def submit(task: Any, clean: Clean | None = None) -> View:
    """A view that enqueues `task` with the request's JSON body as its one argument.

    If `clean` is given, the argument is what `clean(request, body)` returns. It can refuse the
    request by raising `ValidationError` or `PermissionDenied`.
    """
    if not hasattr(task, "module_path"):
        raise TypeError(f"submit() takes a task, not {task!r}. Is @task missing?")

    @endpoint("POST")
    def view(request: HttpRequest, caller: Caller, /, **_: Any) -> HttpResponse:
        if not _may_submit(caller.api_key, task.module_path):
            raise ApiError(403, "This API key is limited to other tasks.")
        body = read_json_body(request)
        idempotency_key = request.headers.get("Idempotency-Key", "").strip()
        submission = Submission(
            caller=caller.id,
            idempotency_key=digest(idempotency_key) if idempotency_key else None,
            request=digest(request.path, body),
        )
        # Two requests with the same Idempotency-Key can both find it unused. Only one of them can
        # then reserve it. The other goes round again, and answers with the first one's job.
        while True:
            if response := _answer_if_repeated(request, submission):
                return response
            with _atomic_with_project_databases():
                if idempotency_key and not _reserve_idempotency_key(submission):
                    continue
                argument = clean(request, body) if clean else body
                submission.job_id = _enqueue(task, argument, caller)
                submission.save(using=queue_alias())
                return _accepted_response(request, submission.job_id, "queued")

    return view


@contextmanager
def _atomic_with_project_databases() -> Iterator[None]:
    """A transaction on the queue's database, and on each database that has ATOMIC_REQUESTS.

    A refusal therefore rolls back what `clean` wrote. The queue's transaction is the outermost and
    commits last, so no worker can start the job before those writes are visible.
    """
    others = [alias for alias in connections if connections.settings[alias]["ATOMIC_REQUESTS"]]
    with ExitStack() as stack:
        for alias in dict.fromkeys([queue_alias(), *others]):
            stack.enter_context(transaction.atomic(using=alias))
        yield


def _may_submit(api_key: ApiKey, task_path: str) -> bool:
    if not api_key.tasks or task_path in api_key.tasks:
        return True
    # The key may list a renamed task under its old name, which is now one of the task's aliases.
    return any(task and task.module_path == task_path for task in map(registry.find, api_key.tasks))


def _answer_if_repeated(request: HttpRequest, submission: Submission) -> HttpResponse | None:
    """If the caller has used this Idempotency-Key before, answers with that job, or with 409."""
    if submission.idempotency_key is None:
        return None
    earlier = Submission.objects.filter(
        caller=submission.caller, idempotency_key=submission.idempotency_key
    )
    for request_hash, job_id, state in earlier.values_list("request", "job_id", "job__state"):
        if state is None:  # The job was deleted by hand, so the key is free again.
            earlier.filter(job_id=job_id).delete()
        elif request_hash != submission.request:
            raise ApiError(
                409,
                "This Idempotency-Key was already used with a different path or body. "
                "Use a new key for a new request.",
            )
        else:
            return _accepted_response(request, job_id, public_status(state))
    return None


def _reserve_idempotency_key(submission: Submission) -> bool:
    """Inserts the submission before its job exists. Returns False if the key is taken.

    If another request has inserted the same key but has not finished, the unique index makes this
    insert wait. It then fails if that request commits, and succeeds if that request rolls back.
    """
    try:
        with transaction.atomic(using=queue_alias()):
            submission.save(using=queue_alias())
    except IntegrityError:
        return False
    return True


def _enqueue(task: Any, argument: Any, caller: Caller) -> str:
    try:
        return str(enqueue_for_caller(task, [argument], {}, caller.id).id)
    except UnstorableValue as error:
        raise ApiError(413 if isinstance(error, TooLarge) else 400, str(error)) from None


def _accepted_response(request: HttpRequest, job_id: object, status: str) -> HttpResponse:
    """The 202, with the URL to poll in `Location`.

    The project may include `jobs.urls` inside namespaces of its own. So the route is looked for in
    this view's namespace first, and then in each one further out.
    """
    namespaces = request.resolver_match.namespaces if request.resolver_match else []
    for depth in range(len(namespaces), -1, -1):
        with suppress(NoReverseMatch):
            location = reverse(":".join([*namespaces[:depth], "jobs", "job"]), args=[job_id])
            answer = {"job_id": job_id, "status": status}
            return JsonResponse(answer, status=202, headers={"Location": location})
    raise ImproperlyConfigured('A submit view needs include("jobs.urls") in the URLconf.')
