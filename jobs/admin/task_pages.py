from django.http import HttpRequest, HttpResponse


def list_tasks(request: HttpRequest) -> HttpResponse:
    raise NotImplementedError


def show_task(request: HttpRequest, task: str) -> HttpResponse:
    raise NotImplementedError
