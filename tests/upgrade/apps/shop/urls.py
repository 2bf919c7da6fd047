from django.urls import include, path

from jobs.views import submit
from shop.tasks import reindex

urlpatterns = [
    path("api/v1/reindex/async", submit(reindex.using(queue_name="paused"))),
    path("", include("eventail.urls")),
]
