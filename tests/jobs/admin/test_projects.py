"""The pages in projects that are set up differently."""

import re
from datetime import timedelta
from unittest import mock

import pytest
from django.contrib import admin
from django.db import connection
from django.urls import path
from django.utils import timezone

from jobs.admin import JobAdmin
from jobs.models import Job
from tests.jobs.admin.conftest import LIST, OVERVIEW, page_of, words
from tests.jobs.admin.rows import ago, make_job, make_jobs, make_worker
from tests.jobs.http.conftest import new_key

ELSEWHERE = "tests.jobs.admin.elsewhere"

other_site = admin.AdminSite("ops")
other_site.register(Job, JobAdmin)
urlpatterns = [path("ops/", other_site.urls), path("admin/", admin.site.urls)]


def run(workers, call, **settings):
    process = workers.manage("shell", "-c", f"from {ELSEWHERE} import *; {call}", settings=settings)
    assert process.wait() == 0, process.output


def routed():
    address = {
        key: connection.settings_dict[key] for key in ("ENGINE", "NAME", "HOST", "PORT", "USER")
    }
    databases = {"default": address, "queue": address | {"OPTIONS": {"server_side_binding": True}}}
    return {"DATABASES": databases, "DATABASE_ROUTERS": [f"{ELSEWHERE}.Router"]}


def test_the_api_needs_no_other_app_and_only_the_queues_database(workers):
    settings = routed()
    settings["DATABASES"]["default"] = {}
    settings |= {"INSTALLED_APPS": ["jobs"], "MIDDLEWARE": [], "ROOT_URLCONF": ELSEWHERE}
    run(workers, f"use_the_api({new_key()!r})", **settings)


def test_the_admin_reads_the_queue_only_where_it_is_written(workers):
    job = make_job("failed", traceback="ValueError")
    run(workers, f"use_the_admin('{job.id}')", **routed())


def test_the_pages_work_on_another_admin_site(operator, settings):
    settings.ROOT_URLCONF = __name__
    job = make_job("failed")
    for url in ("/ops/", "/ops/jobs/", "/ops/jobs/job/", f"/ops/jobs/job/{job.id}/change/"):
        response = operator.get(url)
        assert re.search("No worker is running|boom", response.text)
        assert '"/admin/' not in response.text
    assert operator.post(f"/ops/jobs/job/{job.id}/act/", {"action": "retry"}).url == "/ops/jobs/"


def test_a_required_login_leads_to_the_admins_own(client, settings):
    settings.MIDDLEWARE = [
        *settings.MIDDLEWARE,
        "django.contrib.auth.middleware.LoginRequiredMiddleware",
    ]
    assert client.get(LIST).url.startswith("/admin/login/")


@pytest.mark.parametrize("use_tz", [True, False])
def test_times_follow_the_databases_clock_in_any_zone(viewer, settings, use_tz):
    make_worker(queues=["other"])
    job = make_job(at=ago(hours=2))
    make_job("failed", traceback="ValueError")
    settings.USE_TZ, settings.TIME_ZONE = use_tz, "Asia/Tokyo"
    with mock.patch.object(timezone, "now", return_value=timezone.now() + timedelta(hours=1)):
        assert "default queue. 1 job is due, and has waited 2 h" in words(viewer.get(OVERVIEW))
        assert "2 h ago" in words(viewer.get(LIST, {"time": "day"}))
        assert re.search(r"Created 2 h ago [\d: -]+ JST", words(viewer.get(page_of(job))))


def test_another_language_changes_numbers_in_text_but_not_in_markup(viewer, settings):
    settings.LANGUAGE_CODE, settings.USE_THOUSAND_SEPARATOR = "de", True
    make_jobs(1200)
    progress = '{"done":1500.5,"total":4000,"message":""}'
    make_job("running", worker=make_worker(pid=12345).id, progress=progress)
    text = viewer.get(OVERVIEW).text
    assert ">1.200</a>" in text
    assert "pid 12345" in text
    assert '<progress value="1500.5" max="4000"' in text
