"""Tasks behind submit views, and the URLconf that mounts them."""

from django.contrib import admin
from django.contrib.auth.models import Group
from django.core.exceptions import PermissionDenied, ValidationError
from django.urls import include, path

import jobs.views
from jobs import Middleware, PermanentError, task
from tests.project import tasks

cleaning = []  # what a test wants done inside `clean`


@task(aliases=["tests.jobs.http.api.former_name"])
def accept(body):
    return body


@task
def refuse(body):
    raise PermanentError(f"the upstream refused\n{body['token']}")


class OverQuota(Middleware):
    def on_enqueue(self, job):
        raise PermissionDenied("Over quota.")


def clean(request, body):
    for hook in cleaning:
        hook()
    if body == "invalid":
        Group.objects.create(name="half done")
        raise ValidationError({"size": ["Too small."], "colour": ["Unknown."]})
    if body == "forbidden":
        raise PermissionDenied("Not your team.")
    if body == "grow":
        return "x" * 2**21
    return {"cleaned": body, "token": "added-by-the-server"}


nested = [path("go", jobs.views.submit(accept)), path("", include("jobs.urls", "jobs"))]

urlpatterns = [
    path("admin/", admin.site.urls),
    path("api/v1/", include("jobs.urls")),
    path("accept", jobs.views.submit(accept)),
    path("teams/<int:team>/accept", jobs.views.submit(accept.using(queue_name="teams"))),
    path("cleaned", jobs.views.submit(accept, clean=clean)),
    path("refuse", jobs.views.submit(refuse, clean=clean)),
    path("unique", jobs.views.submit(tasks.unique)),
    path("progress", jobs.views.submit(tasks.report_progress)),
    path("v2/", include((nested, "v2"))),
]
