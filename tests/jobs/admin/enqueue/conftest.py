"""Fills in the forms of "Enqueue" as a browser would."""

import json
from html.parser import HTMLParser

import pytest

from jobs.models import Job
from tests.jobs.admin.conftest import LIST, staff
from tests.jobs.admin.enqueue import tasks

TASKS = tasks.__name__


@pytest.fixture
def allow(use_options):
    def allow(*middleware, patterns=(f"{TASKS}.*",)):
        use_options(ADMIN_TASKS=patterns, MIDDLEWARE=[f"{TASKS}.{name}" for name in middleware])

    return allow


@pytest.fixture
def starter(db, allow):
    allow()
    return staff("starter", "view_job", "add_job")


def form_of(name):
    return f"{LIST}enqueue/{TASKS}.{name}/"


class _Fields(HTMLParser):
    def __init__(self):
        super().__init__()
        self.values, self._select, self._textarea = {}, None, None

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        if tag == "input" and (attrs["type"] != "radio" or "checked" in attrs):
            self.values[attrs["name"]] = attrs.get("value", "")
        elif tag == "textarea":
            self._textarea = attrs["name"]
        elif tag == "select":
            self._select = attrs["name"]
        elif tag == "option" and ("selected" in attrs or self._select not in self.values):
            self.values[self._select] = attrs["value"]

    def handle_data(self, data):
        if self._textarea:
            self.values[self._textarea] = data.replace("\r\n", "\n").removeprefix("\n")
            self._textarea = None


def fields(response):
    parser = _Fields()
    parser.feed(response.text)
    return parser.values


def send(client, page, arguments=None, **others):
    """Submits a page, or the one at a URL, with these fields changed."""
    page = client.get(page) if isinstance(page, str) else page
    data = fields(page) | others | {f"arg-{name}": v for name, v in (arguments or {}).items()}
    data = {name: value.replace("\n", "\r\n") for name, value in data.items()}
    return client.post(page.wsgi_request.get_full_path(), data, follow=True)


def errors(response):
    """By the names of the fields that the page marks."""
    forms = response.context_data["arguments"], response.context_data["timing"]
    found = {name: " ".join(texts) for form in forms for name, texts in form.errors.items()}
    return {name.removeprefix("arg-"): text for name, text in found.items()}


def job_of(response):
    assert response.redirect_chain, errors(response)
    return Job.objects.get(id=response.context_data["job"].id)


def call_of(response):
    return json.loads(job_of(response).arguments)
