"""An operator sends the event that a job waits for."""

import html
import re

import pytest
from django.contrib.admin.models import LogEntry

from jobs import cancel, control, send_event
from jobs.models import Step
from tests.jobs.admin.conftest import page_of, staff, words
from tests.jobs.admin.rows import ago, make_job, make_step
from tests.jobs.steps.helpers import row, run, value
from tests.jobs.steps.tasks import listen


def form_of(client, job):
    return re.search(r'action="([^"]*/event/\d+/)"', client.get(page_of(job)).text)[1]


def send(client, url, payload=""):
    return words(client.post(url, {"payload": payload}, follow=True))


@pytest.fixture
def job(db):
    job = listen.enqueue(3600)
    run()
    return job


@pytest.mark.parametrize(
    ("typed", "payload"),
    [(" \r\n", None), ('{"note": "zebra 🎉"}', {"note": "zebra 🎉"}), ("{}", {}), ("0", 0)],
)
def test_it_is_confirmed_sent_and_logged_without_its_payload(operator, job, typed, payload):
    url = form_of(operator, job)
    assert "Send the event “news”?" in words(operator.get(url))
    assert row(job).state == "waiting"
    assert "The event “news” was sent." in send(operator, url, typed)
    run()
    assert value(job) == payload
    entry = LogEntry.objects.get()
    assert (entry.object_id, entry.change_message) == (job.id, "Sent the event “news”.")


@pytest.mark.parametrize(
    ("typed", "complaint"),
    [
        ("\n{'a': </textarea>}", "not valid JSON, at line 2, column 2"),
        ("yes", "not valid JSON"),
        ("NaN", "Cannot store"),
        ("[" * 200 + "]" * 200, "Cannot store"),
        ("[" * 100_000, "nested too deeply"),
        ("1" * 5000, "too many digits"),
        (f'"{"w" * 1_100_000}"', "payload"),
    ],
    ids=["quotes", "word", "nan", "deep", "deeper", "digits", "large"],
)
def test_a_bad_payload_gets_a_message_and_is_kept(operator, job, typed, complaint):
    page = operator.post(form_of(operator, job), {"payload": typed})
    assert complaint in re.search(r'<ul class="errorlist".*?</ul>', page.text)[0]
    kept = re.search(r"<textarea.*?>\n(.*?)</textarea>", page.text, re.DOTALL)[1]
    assert html.unescape(kept) == typed
    assert row(job).state == "waiting"


def test_a_second_click_sends_neither_this_event_nor_the_next(operator, start):
    job = start(lambda job: [job.wait_for_event("first"), job.wait_for_event("second")])
    run()
    url = form_of(operator, job)
    send(operator, url, "1")
    assert "“first” has already been sent" in send(operator, url, "2")
    run()
    assert "“first” has already been sent" in send(operator, url, "3")
    assert "“first” has already been sent" in words(operator.get(url, follow=True))
    assert list(Step.objects.filter(kind="sent").values_list("name", "value")) == [("first", "1")]
    assert LogEntry.objects.count() == 1
    assert form_of(operator, job) != url


def test_a_sender_who_comes_first_by_a_moment_is_not_overlooked(operator, job, monkeypatch):
    def send_second(id, name, payload):
        send_event(id, name, "theirs")
        return send_event(id, name, payload)

    monkeypatch.setattr(control, "send_event", send_second)
    assert "has already been sent" in send(operator, form_of(operator, job))
    assert not LogEntry.objects.exists()


def test_nothing_is_sent_to_a_job_that_is_cancelled_or_has_timed_out(operator, job):
    url = form_of(operator, job)
    cancel(job)
    assert "the job is not waiting for “news” now" in send(operator, url)
    control.retry(job)
    Step.objects.update(due_at=ago(seconds=1))
    text = send(operator, url)
    assert "the wait for “news” has timed out" in text
    assert "Send event" not in text
    assert not Step.objects.filter(kind="sent").exists()


def test_it_takes_the_permission_to_change_and_a_wait_of_that_job(viewer, operator, job):
    url = form_of(operator, job)
    assert "Send event" not in viewer.get(page_of(job)).text
    assert viewer.get(url).status_code == viewer.post(url).status_code == 403
    assert operator.post(url.replace(job.id, str(make_job().id))).status_code == 404
    assert operator.post(f"{url[:-1]}{'0' * 30}/").status_code == 404
    assert row(job).state == "waiting"


def test_a_secret_in_the_events_name_stays_out_of_the_form_and_the_log(operator):
    name = "confirm\nhunter2"
    job = make_job("waiting", args=[1, "hunter2"], blocked=True, step_kind="event", step_name=name)
    make_step(job, name, kind="event")
    url = form_of(operator, job)
    assert "hunter2" not in operator.get(url).text
    send(staff("admin", "view_job", "change_job", "view_secrets"), url)
    assert Step.objects.get(kind="sent").name == name
    assert LogEntry.objects.get().change_message == "Sent the event “confirm\n••••••”."
