"""Forms that are sent twice, or after their session has ended."""

import html
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qs, urlsplit

import pytest
from django.contrib import admin, messages
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import User
from django.db import connection
from django.http import HttpResponse, HttpResponseRedirect
from django.test import Client
from django.urls import path
from django.utils.html import format_html

from jobs import control
from jobs.admin import JobAdmin
from jobs.admin.actions import bulk, once
from jobs.admin.permissions import can_act
from jobs.models import ApiKey, Job, Pause, UsedForm
from jobs.reports.sql import fetch_all
from tests.jobs.admin.conftest import BULK, LIST, OVERVIEW, page_of, staff, submit_form, words
from tests.jobs.admin.enqueue import conftest as enqueue_forms
from tests.jobs.admin.rows import TASK, ago, make_job, make_jobs, make_step
from tests.jobs.admin.tasks import notify
from tests.support.waiting import wait_until

pytestmark = pytest.mark.django_db

KEYS = "/admin/jobs/apikey/"
REPEATED = "already been sent, so nothing was done a second time"


def after_enqueue():
    """The tests replace this, to hold a request up or to break it."""


def enqueue_form(request):
    """A view that knows nothing of repeats."""
    if not request.POST["user"].isdecimal():
        return HttpResponse("Enter a number.")
    notify.enqueue(request.POST["user"])
    after_enqueue()
    messages.success(request, format_html('<a href="/job">{}</a>', "Enqueued <it>."))
    return HttpResponseRedirect(LIST)


urlpatterns = [
    path("form/", JobAdmin(Job, admin.site)._admin_view(enqueue_form, can_act, ["POST"])),
    path("admin/", admin.site.urls),
]


@pytest.fixture
def send(settings, operator):
    settings.ROOT_URLCONF = __name__

    def send(client=operator, **fields):
        return client.post("/form/", {"form_id": "a", "user": "7", **fields}, follow=True)

    return send


def hidden_fields(page):
    found = re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', page.text)
    return {name: html.unescape(value) for name, value in found}


def in_a_thread(pool, function, client):
    """Calls it with another client of the same session, on a connection of its own."""

    def call():
        other = Client()
        other.cookies.update(client.cookies)
        try:
            return function(other)
        finally:
            connection.close()

    return pool.submit(call)


def test_every_form_that_acts_has_an_id(admin_client, schedules):
    job = make_job("waiting", blocked=True, step_kind="event", step_name="news")
    wait = make_step(job, "news", kind="event")
    make_job("failed"), make_job("running")
    urls = [OVERVIEW, page_of(job), f"{LIST}{job.id}/event/{wait.id}/", f"{KEYS}add/"]
    pages = [*map(admin_client.get, urls), admin_client.post(BULK, {"action": "retry-all"})]
    for page in pages:
        forms = re.findall(r'<form[^>]*method="post".*?</form>', page.text, re.DOTALL)
        forms = [form for form in forms if "logout-form" not in form]
        assert forms and all(re.search(r'name="form_id" value="\w{32}"', form) for form in forms)


def test_a_repeated_retry_leaves_a_job_that_has_failed_again(operator):
    job = make_job("failed")
    fields = hidden_fields(operator.get(page_of(job))) | {"action": "retry"}
    assert "was retried" in words(operator.post(f"{LIST}{job.id}/act/", fields, follow=True))
    Job.objects.update(state="failed")
    page = operator.post(f"{LIST}{job.id}/act/", fields, follow=True)
    assert f"{REPEATED}. The answer then was: The job was retried." in words(page)
    assert page.wsgi_request.path == page_of(job)
    assert (Job.objects.get().state, LogEntry.objects.count()) == ("failed", 1)


def test_only_the_same_user_form_and_values_make_a_repeat(send):
    assert '<a href="/job">Enqueued &lt;it&gt;.</a>' in send().text
    assert 'was: <a href="/job">Enqueued &lt;it&gt;.</a>' in send(csrfmiddlewaretoken="new").text
    assert Job.objects.count() == 1
    send(user="8"), send(form_id="b"), send(staff("other", "view_job", "change_job"))
    send(form_id=""), send(form_id="")
    assert Job.objects.count() == 6


def test_a_form_that_is_only_shown_again_uses_nothing_up(send):
    assert [send(user="x").text for _ in range(2)] == ["Enter a number."] * 2
    assert not UsedForm.objects.exists()


def test_old_rows_are_swept(send):
    send(form_id="old")
    UsedForm.objects.update(used_at=ago(days=31))
    send(form_id="recent"), send(form_id="new")
    assert UsedForm.objects.count() == 2


@pytest.mark.parametrize("first_dies", [False, True])
def test_a_repeat_at_the_same_moment_waits_and_acts_only_if_the_first_dies(
    transactional_db, send, operator, monkeypatch, first_dies
):
    has_begun = threading.Event()

    def hold_up_the_first():
        if not has_begun.is_set():
            has_begun.set()
            wait_until(lambda: fetch_all("SELECT pid FROM pg_locks WHERE NOT granted"))
            if first_dies:
                raise RuntimeError

    monkeypatch.setitem(globals(), "after_enqueue", hold_up_the_first)
    operator.raise_request_exception = False

    def send_quietly(client):
        client.raise_request_exception = False
        return send(client)

    with ThreadPoolExecutor() as pool:
        first = in_a_thread(pool, send_quietly, operator)
        assert has_begun.wait(60)
        second = send()
    assert first.result().status_code == (500 if first_dies else 200)
    assert (REPEATED in second.text) != first_dies
    assert "Enqueued" in second.text
    assert Job.objects.count() == 1


class TestBulk:
    @pytest.fixture
    def confirmation(self, operator, monkeypatch):
        monkeypatch.setattr(bulk, "BATCH_SIZE", 2)
        make_jobs(6, "failed")
        return operator.post(BULK, {"action": "retry-all", "next": LIST})

    def test_a_repeat_passes_over_what_is_done_and_does_the_rest(
        self, operator, confirmation, monkeypatch
    ):
        def confirm():
            page = confirmation
            while page.wsgi_request.path == BULK:
                page = submit_form(operator, page, follow=True)
            return words(page)

        monkeypatch.setattr(bulk, "MAX_JOBS_PER_REQUEST", 2)
        submit_form(operator, submit_form(operator, confirmation))
        Job.objects.update(state="failed")
        assert "Retried 6 jobs." in confirm()
        assert Job.objects.filter(state="available").count() == 2
        assert f"{REPEATED}. The answer then was: Retried 6 jobs." in confirm()
        assert Job.objects.filter(state="available").count() == 2

    def test_a_repeat_at_the_same_moment_waits_for_the_answer(
        self, transactional_db, operator, confirmation, monkeypatch
    ):
        has_begun, repeat_waits = threading.Event(), threading.Event()

        def slowly(ids, retry=control.retry_many):
            has_begun.set()
            assert repeat_waits.wait(60)
            return retry(ids)

        def watch(execute, sql, *rest):
            result = execute(sql, *rest)
            if sql.startswith("SELECT") and "jobs_usedform" in sql:
                repeat_waits.set()
            return result

        monkeypatch.setattr(control, "retry_many", slowly)
        monkeypatch.setattr(once, "SECONDS_TO_WAIT", 60)
        with ThreadPoolExecutor() as pool, connection.execute_wrapper(watch):
            in_a_thread(pool, lambda client: submit_form(client, confirmation), operator)
            assert has_begun.wait(60)
            page = submit_form(operator, confirmation, follow=True)
        assert "The answer then was: Retried 6 jobs." in words(page)
        assert LogEntry.objects.count() == 1

    @pytest.mark.parametrize("is_killed", [False, True])
    def test_after_a_request_that_died_half_way_a_repeat_says_so(
        self, operator, confirmation, monkeypatch, is_killed
    ):
        def die_at_the_second_batch(ids, retry=control.retry_many):
            if Job.objects.filter(state="available").exists():
                raise RuntimeError
            return retry(ids)

        with monkeypatch.context() as patch, pytest.raises(RuntimeError):
            patch.setattr(control, "retry_many", die_at_the_second_batch)
            submit_form(operator, confirmation)
        assert UsedForm.objects.get().answer == {}
        if is_killed:
            UsedForm.objects.update(answer=None)
            monkeypatch.setattr(once, "SECONDS_TO_WAIT", 0)
        assert "may have done only a part" in words(
            submit_form(operator, confirmation, follow=True)
        )
        assert Job.objects.filter(state="available").count() == 2

    def test_a_session_that_ends_half_way_is_not_said_to_have_done_nothing(
        self, operator, confirmation, monkeypatch
    ):
        monkeypatch.setattr(bulk, "MAX_JOBS_PER_REQUEST", 2)
        progress = submit_form(operator, confirmation)
        operator.logout()
        page = sign_in_again(operator, submit_form(operator, progress))
        assert "Only some of the jobs were changed" in words(page)


class TestKeys:
    def test_a_reload_makes_no_second_key_and_the_first_is_stored_nowhere(self, admin_client):
        fields = hidden_fields(admin_client.get(f"{KEYS}add/")) | {"name": "CRM"}
        key = admin_client.post(f"{KEYS}add/", fields).context_data["key"]
        page, row = admin_client.post(f"{KEYS}add/", fields), ApiKey.objects.get()
        assert "already made, and cannot be shown again" in words(page)
        assert f'href="{KEYS}{row.id}/change/"' in page.text
        assert key not in f"{page.text} {UsedForm.objects.values().get()} {admin_client.cookies}"

    @pytest.mark.parametrize("button", ["_save", "_addanother", "_continue"])
    def test_each_button_shows_the_key_and_links_to_where_it_would_lead(self, admin_client, button):
        fields = hidden_fields(admin_client.get(f"{KEYS}add/")) | {"name": "CRM", button: "1"}
        page = admin_client.post(f"{KEYS}add/", fields)
        assert page.context_data["key"] in page.text
        assert f'<a href="{KEYS}add/">Add another key' in page.text
        assert f'<a href="{KEYS}{ApiKey.objects.get().id}/change/">Continue editing' in page.text

    def test_revoking_twice_or_from_a_stale_form_is_answered_in_words(self, admin_client):
        url = f"{KEYS}{ApiKey.objects.create(name='CRM').id}/change/"
        fields = {"name": "CRM", "revoke": "on", "form_id": "a"}
        admin_client.post(url, fields)
        assert REPEATED in words(admin_client.post(url, fields, follow=True))
        stale = admin_client.post(url, {"name": "ERP", "form_id": "b"}, follow=True)
        assert "because this key is revoked" in words(stale)
        assert (ApiKey.objects.get().name, LogEntry.objects.count()) == ("CRM", 1)


def sign_in_again(client, response, name="operator"):
    address = urlsplit(response["Location"])
    assert address.path == "/admin/login/"
    assert "Your session has ended" in words(client.get(response["Location"]))
    client.force_login(User.objects.get(username=name))
    return client.get(parse_qs(address.query)["next"][0], follow=True)


class TestEndedSession:
    PAUSE = {"action": "pause", "queue": "a", "next": f"{LIST}?state=failed", "form_id": "a"}

    @pytest.mark.parametrize("login_is_required", [False, True])
    def test_signing_in_leads_back_to_the_buttons_page(self, operator, settings, login_is_required):
        if login_is_required:
            required = "django.contrib.auth.middleware.LoginRequiredMiddleware"
            settings.MIDDLEWARE = [*settings.MIDDLEWARE, required]
        client = Client(enforce_csrf_checks=True)
        page = sign_in_again(client, client.post(f"{LIST}queue/", self.PAUSE))
        assert page.wsgi_request.get_full_path() == self.PAUSE["next"]
        assert "Nothing was done, because your session had ended" in words(page)
        assert not Pause.objects.exists()

    def test_so_it_does_for_a_key(self, admin_user, client):
        fields = {"name": "CRM", "next": f"{KEYS}add/"}
        page = sign_in_again(client, client.post(f"{KEYS}add/", fields), "admin")
        assert page.wsgi_request.path == f"{KEYS}add/"
        assert "Nothing was done" in words(page)
        assert not ApiKey.objects.exists()

    @pytest.mark.parametrize("url", [f"{LIST}queue/", f"{KEYS}add/"])
    def test_a_token_of_an_earlier_session_does_nothing_and_says_so(self, url):
        client = staff("someone", "view_job", "change_job", "add_apikey", enforce_csrf_checks=True)
        client.get(LIST)
        fields = self.PAUSE | {"name": "CRM"}
        assert client.post(url, fields).status_code == 403
        page = client.post(url, fields | {"csrfmiddlewaretoken": "x" * 64}, follow=True)
        assert "Nothing was done" in words(page)
        assert not (Pause.objects.exists() or ApiKey.objects.exists())

    def test_the_way_back_never_leads_to_another_site(self, operator):
        assert operator.get(BULK, {"not_done": "//example.com/"})["Location"] == OVERVIEW

    def test_a_browser_that_opens_a_buttons_address_gets_a_page(self, operator):
        page = operator.get(BULK, headers={"Accept": "text/html"}, follow=True)
        assert "Nothing was done" in words(page)


def test_a_refresh_leaves_a_message_for_the_page_that_is_to_show_it(operator):
    job = make_job()
    operator.post(f"{LIST}queue/", {"action": "pause", "queue": "a"})
    for url in (OVERVIEW, page_of(job)):
        assert "messagelist" not in operator.get(url, headers={"X-Jobs-Refresh": "1"}).text
    assert "The a queue is paused" in words(operator.get(LIST))


def test_the_form_that_enqueues_a_task_does_so_once(use_options):
    use_options(ADMIN_TASKS=[TASK])
    client = staff("starter", "view_job", "add_job")
    form = client.get(f"{LIST}enqueue/{TASK}/")
    first, second = (enqueue_forms.send(client, form) for _ in range(2))
    assert "The job was enqueued" in words(first)
    assert REPEATED in words(second)
    assert second.wsgi_request.path == page_of(Job.objects.get())
