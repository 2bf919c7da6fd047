from django.http import HttpRequest, HttpResponse


def show_workflow(request: HttpRequest, job_id: str) -> HttpResponse:
    raise NotImplementedError
