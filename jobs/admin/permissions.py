"""What the signed-in user may see and do on the queue's pages."""

from django.http import HttpRequest


def can_view(request: HttpRequest) -> bool:
    return request.user.has_perm("jobs.view_job")


def can_act(request: HttpRequest) -> bool:
    """Whether the user may retry and cancel jobs, and act on queues, tasks and schedules."""
    return can_view(request) and request.user.has_perm("jobs.change_job")


def can_enqueue(request: HttpRequest) -> bool:
    """Whether the user may enqueue the tasks in `ADMIN_TASKS`, and store schedules for them."""
    return can_view(request) and request.user.has_perm("jobs.add_job")


def can_see_secrets(request: HttpRequest) -> bool:
    return request.user.has_perm("jobs.view_secrets")
