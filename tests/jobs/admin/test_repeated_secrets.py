"""A secret that one part of a job names is hidden in all the others, and from the search."""

import json
import random

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from jobs import prepare, schedule
from jobs.admin.presenters import Viewer
from jobs.admin.queries.search import Search
from jobs.admin.queries.selection import Selection
from jobs.models import Job, StoredSchedule
from jobs.reports import job_secrets
from tests.jobs.admin import tasks
from tests.jobs.admin.conftest import LIST, OVERVIEW, listed, page_of, words
from tests.jobs.admin.rows import make_attempt, make_job, make_jobs, make_step
from tests.jobs.masking.forms import FORMS, OTHER_NAMES, SECRET_NAMES, TEXTS

pytestmark = pytest.mark.django_db

SECRET = "hunter2-xyzzy"
TEXT_PLACES = ["error", "traceback", "earlier error", "earlier traceback", "progress"]
PLACES = ["argument", "meta", "result", "step", "event", *TEXT_PLACES]


def job_that_repeats(secret, place, value):
    """`value` stands in that one place. An argument and the error repeat the bare secret."""
    at = {place: value}
    job = make_job(
        "completed" if place == "result" else "failed",
        attempt=2,
        kwargs={"link": f"/open/{secret}", "data": at.get("argument")},
        meta=json.dumps({"data": at.get("meta")}),
        result=json.dumps(value) if place == "result" else None,
        progress=json.dumps({"done": 1, "total": 2, "message": at.get("progress", "")}),
        error_type="builtins.OSError",
        error_message=f"refused {secret} {at.get('error', '')}",
    )
    message = at.get("earlier error", "")
    make_attempt(job, 1, at.get("earlier traceback", "OSError"), error_message=message)
    make_attempt(job, 2, at.get("traceback", "OSError"))
    if place in ("step", "event"):
        make_step(job, "call", value, kind="step" if place == "step" else "sent")
    return job


def search(text, *, sees_secrets=False, limit=1000):
    return Search(text, Selection(), sees_secrets=sees_secrets).run(limit, 60)


@pytest.mark.parametrize("place", PLACES)
def test_a_urls_password_is_hidden_on_every_page_wherever_the_url_stands(viewer, place):
    job = job_that_repeats(SECRET, place, f"postgres://app:{SECRET}@db/shop")
    for url in (LIST, page_of(job)):
        text = words(viewer.get(url))
        assert SECRET not in text
        assert "/open/••••••" in text
        assert "refused ••••••" in text
    assert SECRET not in viewer.get(OVERVIEW).text
    assert listed(viewer.get(LIST, {"q": SECRET})) == []
    assert listed(viewer.get(LIST, {"q": "refused"})) == [job.id]


@pytest.mark.parametrize("budget", [10, 1000])
def test_a_results_token_is_hidden_in_its_link(viewer, trusted, monkeypatch, budget):
    monkeypatch.setattr(job_secrets, "MAX_BYTES", budget)
    job = make_job("completed", result=json.dumps({"link": f"/a/{SECRET}", "token": SECRET}))
    assert '{"link": "/a/••••••", "token": "••••••"}' in words(viewer.get(page_of(job)))
    assert f"/a/{SECRET}" in words(trusted.get(page_of(job)))


def test_a_search_finds_a_value_only_if_the_page_shows_it():
    rng = random.Random(16)
    for form in FORMS:
        for names in (SECRET_NAMES, OTHER_NAMES)[: rng.choice([1, 1, 2])]:
            name, value = rng.choice(names), "".join(rng.choices("GHJKLMNQRVWXZ", k=14))
            place = rng.choice(PLACES if form in TEXTS else PLACES[: -len(TEXT_PLACES)])
            job = job_that_repeats(value, place, FORMS[form](name, value))
            presenter, is_shown = Viewer(None).present(job), names is OTHER_NAMES
            case = (form, name, place)
            assert (value in f"{presenter.arguments()} {presenter.error}") == is_shown, case
            start = rng.randrange(10)
            for guess in (value[start : start + 5].lower(), f"link=/open/{value}"):
                assert (job.id in search(guess).ids) == is_shown, (case, guess)
    assert search("/open/").count.value == Job.objects.count()


def test_a_search_of_the_schedules_confirms_no_secret(viewer):
    rng, page = random.Random(16), f"{LIST}stored-schedules/"
    for number, form in enumerate(rng.sample(list(FORMS), 50)):
        value = FORMS[form](rng.choice(SECRET_NAMES), f"{SECRET}{number:02}")
        schedule(form, prepare(tasks.notify, data=value), every=60)
        StoredSchedule.objects.filter(name=form).update(error=f"refused {SECRET}{number:02}")
    text = words(viewer.get(page))
    assert text.count("refused ••••••") == 50
    assert "xyzzy" not in text
    assert viewer.get(page, {"q": "xyzzy"}).context_data["rows"] == []


def test_a_search_reads_the_secrets_of_many_jobs_at_once_and_goes_on_where_it_stopped():
    jobs = make_jobs(250, "failed", args=[SECRET])
    for hidden in jobs[::10]:
        Job.objects.filter(id=hidden.id).update(error_message=f"pin={SECRET}")
    shown = [job.id for number, job in enumerate(jobs) if number % 10][::-1]
    with CaptureQueriesContext(connection) as queries:
        assert search(SECRET).ids == shown
    assert sum("jobs_attempt" in query["sql"] for query in queries) == 3
    first = search(SECRET, limit=120)
    assert (first.ids, first.next_before) == (shown[:120], shown[119])


def test_long_tracebacks_never_make_a_list_withhold_the_error(viewer):
    job = make_job("failed", attempt=80, error_message=f"refused {SECRET}")
    for number in range(1, 81):
        make_attempt(job, number, f"{number} pin={SECRET}\n" + "x" * 30_000)
    assert "refused ••••••" in words(viewer.get(LIST))
    assert len(job_secrets.read_job_secrets([job.id])[job.id].values) == 2
