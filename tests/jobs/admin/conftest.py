import html
import re
from datetime import timedelta
from urllib.parse import urljoin

import pytest
from django.contrib.auth.models import Permission, User
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils.html import strip_tags

from jobs import task
from jobs.admin import job_list
from jobs.admin.actions import bulk
from jobs.definition import registry
from tests.jobs.steps.conftest import script, start  # noqa: F401 (they are fixtures)

OVERVIEW, LIST, BULK = "/admin/jobs/", "/admin/jobs/job/", "/admin/jobs/job/bulk/"


def staff(name, *permissions, **options):
    user = User.objects.create_user(name, is_staff=True)
    user.user_permissions.set(Permission.objects.filter(codename__in=permissions))
    client = Client(**options)
    client.force_login(user)
    return client


def words(response, section=None):
    """The text of a page, or of one of its sections, on one line."""
    markup = response.content.decode()
    if section:
        markup = re.search(rf'<section id="{section}".*?</section>', markup, re.DOTALL)[0]
    markup = re.sub(r"</(td|th|dt)>|<(code|span) class=\"jobs-line", r" \g<0>", markup)
    return " ".join(html.unescape(strip_tags(markup)).split())


def listed(response):
    return [presenter.job.id for presenter in response.context_data.get("rows", [])]


def page_of(job):
    return f"{LIST}{job.id}/change/"


def follow_link(client, response, parameter, index=0):
    """Opens one of the page's links that have this parameter in their query string."""
    links = map(html.unescape, re.findall(r'href="(.*?)"', response.text))
    link = [link for link in links if re.search(rf"[?&]{parameter}=", link)][index]
    return client.get(urljoin(response.wsgi_request.path, link))


def count_queries(client, url):
    with CaptureQueriesContext(connection) as queries:
        assert client.get(url).status_code == 200
    return sum("SAVEPOINT" not in query["sql"] for query in queries)


def submit_form(client, response, **options):
    """Presses the button of the confirmation page."""
    fields = {}
    for name, value in re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', response.text):
        fields.setdefault(name, []).append(html.unescape(value))
    return client.post(response.wsgi_request.get_full_path(), fields, **options)


@pytest.fixture(autouse=True)
def generous_time_limits(monkeypatch):
    """A busy machine must not make a search or a bulk action stop early."""
    monkeypatch.setattr(job_list, "SEARCH_SECONDS", 60)
    monkeypatch.setattr(bulk, "SECONDS_TO_SEARCH", 60)
    monkeypatch.setattr(bulk, "SECONDS_TO_ACT", 60)


@pytest.fixture
def viewer(db):
    return staff("viewer", "view_job")


@pytest.fixture
def operator(db):
    return staff("operator", "view_job", "change_job")


@pytest.fixture
def trusted(db):
    return staff("trusted", "view_job", "view_secrets")


def hourly():
    pass


def nightly():
    pass


@pytest.fixture
def schedules(monkeypatch):
    """Two recurring tasks, known to this test alone."""
    monkeypatch.setattr(registry, "_tasks", {})
    monkeypatch.setattr(registry, "_options", dict(registry._options))
    return [
        task(every=timedelta(hours=1))(hourly).module_path,
        task(cron="30 2 * * *", cron_timezone="Europe/Berlin")(nightly).module_path,
    ]
