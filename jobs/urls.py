"""The routes that a project includes, for polling and cancelling jobs and for the metrics."""

from django.urls import path

from jobs.views import metrics, polling

app_name = "jobs"
urlpatterns = [
    path("jobs/<str:job_id>", polling.show_job, name="job"),
    path("jobs/<str:job_id>/cancel", polling.cancel_job, name="cancel"),
    path("metrics", metrics.show_metrics, name="metrics"),
]
