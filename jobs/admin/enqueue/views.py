from django.http import HttpRequest, HttpResponse


def list_admin_tasks(request: HttpRequest) -> HttpResponse:
    raise NotImplementedError


def enqueue_task(request: HttpRequest, task: str) -> HttpResponse:
    raise NotImplementedError


def enqueue_again(request: HttpRequest, job_id: str) -> HttpResponse:
    raise NotImplementedError


def delete_schedule(request: HttpRequest) -> HttpResponse:
    raise NotImplementedError
