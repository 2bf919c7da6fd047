import pytest
from django.contrib.admin.models import LogEntry
from django.db import connection
from django.test import Client

from jobs import control
from jobs.admin.actions import bulk
from jobs.models import ApiKey, Job, Pause, Schedule
from jobs.models.api import digest
from tests.jobs.admin.conftest import BULK, LIST, OVERVIEW, page_of, staff, submit_form, words
from tests.jobs.admin.rows import TASK, make_job, make_jobs

pytestmark = pytest.mark.django_db
KEYS = "/admin/jobs/apikey/"


def states(jobs):
    found = Job.objects.in_bulk([job.id for job in jobs])
    return [found[job.id].state for job in jobs]


def entries():
    return list(LogEntry.objects.order_by("id").values_list("user__username", "change_message"))


@pytest.fixture
def every_action(schedules):
    job = make_job("retryable")
    return [
        (f"{LIST}{job.id}/act/", {"action": "cancel"}),
        (BULK, {"action": "cancel-all"}),
        (BULK, {"action": "cancel-all", "before": "f" * 32}),
        (f"{LIST}queue/", {"action": "pause", "queue": "default"}),
        (f"{LIST}schedule/", {"action": "run", "task": schedules[0]}),
    ]


def nothing_happened():
    untouched = Job.objects.get().state == "retryable"
    return untouched and not any(m.objects.exists() for m in (Pause, Schedule, LogEntry))


@pytest.mark.parametrize("permissions", [(), ("view_job", "view_secrets"), ("change_job",)])
def test_acting_takes_the_permissions_to_view_and_to_act(every_action, permissions):
    client = staff("someone", *permissions)
    assert {client.post(url, data).status_code for url, data in every_action} == {403}
    assert nothing_happened()


def test_actions_are_posts_with_a_csrf_token_from_someone_signed_in(every_action):
    client = staff("someone", "view_job", "change_job", enforce_csrf_checks=True)
    for url, data in every_action:
        assert client.get(url, data).status_code == 405
        assert client.post(url, data).status_code == 403
        assert Client().post(url, data)["Location"].startswith("/admin/login/")
    assert nothing_happened()


@pytest.mark.parametrize("permissions", [(), ("view_apikey",), ("change_job", "view_secrets")])
def test_no_page_shows_the_queue_without_the_permission_to_view(permissions):
    job, client = make_job("failed"), staff("someone", *permissions)
    for url in (LIST, page_of(job), f"{LIST}{job.id}/"):
        assert client.get(url).status_code == 403
    for url in (OVERVIEW, "/admin/"):
        assert not {"worker", "boom"} & set(words(client.get(url)).split())


def test_a_viewer_is_offered_no_action(viewer, schedules):
    jobs = [make_job(state) for state in ("failed", "retryable", "running")]
    for url in (OVERVIEW, LIST, *map(page_of, jobs)):
        assert 'name="action"' not in viewer.get(url).text


def test_not_even_a_superuser_can_add_edit_or_delete_a_job(admin_client):
    job = make_job("failed")
    before = Job.objects.values().get()
    for url in (page_of(job), f"{LIST}add/", f"{LIST}{job.id}/delete/", LIST):
        data = {"task": "os.system", "post": "yes", "action": "delete_selected"}
        assert admin_client.post(url, data).status_code in (404, 405)
    assert Job.objects.values().get() == before


@pytest.mark.parametrize(
    ("state", "action", "after", "message", "logged"),
    [
        ("failed", "retry", "available", "was retried", "Retried."),
        ("scheduled", "cancel", "cancelled", "was cancelled", "Cancelled."),
        ("running", "cancel", "running", "told to stop", "Stopped."),
        ("completed", "retry", "completed", "because the job's state is “completed”", None),
    ],
)
def test_one_job_is_acted_on_and_logged(operator, state, action, after, message, logged):
    job = make_job(state)
    response = operator.post(f"{LIST}{job.id}/act/", {"action": action}, follow=True)
    assert message in words(response)
    assert states([job]) == [after]
    assert entries() == ([("operator", logged)] if logged else [])
    assert all(entry.get_admin_url() == page_of(job) for entry in LogEntry.objects.all())


@pytest.mark.parametrize(
    "target", ["https://example.com/", "//example.com/", "/\\example.com", "x"]
)
def test_an_action_never_leads_to_another_site(operator, target):
    response = operator.post(f"{LIST}queue/", {"action": "pause", "queue": "a", "next": target})
    assert response["Location"] == OVERVIEW


def test_a_queue_is_paused_and_resumed_in_the_operators_name(operator):
    operator.post(f"{LIST}queue/", {"action": "pause", "queue": "emails"})
    assert Pause.objects.values_list("queue", "paused_by").get() == ("emails", "operator")
    operator.post(f"{LIST}queue/", {"action": "resume", "queue": "emails"})
    assert not Pause.objects.exists()
    assert "Resumed queue emails" in words(operator.get("/admin/"))
    for data in [{"action": "pause"}, {"action": "pause", "queue": "\0"}, {"queue": "emails"}]:
        assert operator.post(f"{LIST}queue/", data).status_code == 400
    assert entries() == [("operator", "Paused."), ("operator", "Resumed.")]


def test_a_schedule_is_paused_resumed_and_run(operator, schedules):
    def press(action, task=schedules[1]):
        return operator.post(f"{LIST}schedule/", {"action": action, "task": task}, follow=True)

    assert "paused by operator" in words(press("pause"), "schedules")
    assert "paused" not in words(press("resume"), "schedules")
    assert "requested" in words(press("run"), "schedules")
    assert press("run", TASK).status_code == 404
    assert [message for _, message in entries()] == ["Paused.", "Resumed.", "Ran."]


class TestBulk:
    def test_a_selection_is_counted_confirmed_and_logged_job_by_job(self, operator):
        jobs = [*make_jobs(3, "failed"), make_job("completed")]
        page = operator.post(BULK, {"action": "retry", "job": [job.id for job in jobs[1:]]})
        assert "Retry 2 jobs?" in words(page)
        assert states(jobs) == ["failed", "failed", "failed", "completed"]
        assert "Retried 2 jobs." in words(submit_form(operator, page, follow=True))
        assert states(jobs) == ["failed", "available", "available", "completed"]
        assert {e.object_id for e in LogEntry.objects.all()} == {str(j.id) for j in jobs[1:3]}

    def test_all_that_match_spares_other_jobs_and_those_enqueued_since(self, operator):
        matching, other = make_jobs(60, queue="emails"), make_job()
        page = operator.post(f"{BULK}?queue=emails", {"action": "cancel-all"})
        assert "Cancel 60 jobs?" in words(page)
        later = make_job(queue="emails")
        submit_form(operator, page)
        assert states([*matching, other, later]) == ["cancelled"] * 60 + ["available"] * 2
        [(_, message)] = entries()
        assert message.startswith("Cancelled 60 jobs")
        assert message.endswith("matching queue=emails.")

    def test_all_that_match_honours_the_search_but_does_not_log_it(self, operator):
        jobs = [make_job("failed", args=[user]) for user in (4711, 47110, 4711)]
        page = operator.post(f"{BULK}?q=user_id%3D4711", {"action": "retry-all"})
        assert "Retry 2 jobs?" in words(page)
        submit_form(operator, page)
        assert states(jobs) == ["available", "failed", "available"]
        assert "user_id" not in entries()[0][1]

    @pytest.mark.parametrize("query", ["", "q=boom"])
    @pytest.mark.parametrize("limit", [("MAX_JOBS_PER_REQUEST", 4), ("SECONDS_TO_ACT", 0)])
    def test_long_work_goes_on_over_requests_and_meets_no_job_twice(
        self, operator, monkeypatch, limit, query
    ):
        monkeypatch.setattr(bulk, "BATCH_SIZE", 4)
        monkeypatch.setattr(bulk, *limit)
        make_jobs(10, "failed")
        page = operator.post(f"{BULK}?{query}", {"action": "retry-all"})
        for done in (4, 8):
            page = submit_form(operator, page)
            assert f"done so far: {done}." in words(page)
            Job.objects.update(state="failed")
        assert "Retried 10 jobs." in words(submit_form(operator, page, follow=True))

    def test_batches_commit_and_are_logged_even_if_a_later_one_fails(
        self, transactional_db, operator, monkeypatch
    ):
        def once(ids, retry=control.retry_many):
            if Job.objects.filter(state="available").exists():
                raise RuntimeError
            return retry(ids)

        monkeypatch.setitem(connection.settings_dict, "ATOMIC_REQUESTS", True)
        monkeypatch.setattr(bulk, "BATCH_SIZE", 2)
        monkeypatch.setattr(control, "retry_many", once)
        jobs = make_jobs(3, "failed")
        with pytest.raises(RuntimeError):
            submit_form(operator, operator.post(BULK, {"action": "retry-all"}))
        assert states(jobs) == ["failed", "available", "available"]
        assert entries()[0][1].startswith("Retried 2 jobs")

    def test_nothing_to_do_is_said_and_bad_input_does_nothing(self, operator):
        job = make_job("failed")
        for query, data, text in [
            ("", {"action": "retry"}, "Select some jobs first"),
            ("", {"action": "retry", "before": "f" * 32}, "Retried 0 jobs"),
            ("state=completed", {"action": "retry-all"}, "None of these jobs can be retried"),
            ("", {"action": "cancel-all"}, "None of these jobs can be cancelled"),
        ]:
            assert text in words(operator.post(f"{BULK}?{query}", data, follow=True))
        for query, data in [
            ("state=faild", {"action": "retry-all", "before": "f" * 32}),
            ("", {"action": "retry", "job": "x"}),
            ("", {"action": "retry-all", "before": "x"}),
        ]:
            assert operator.post(f"{BULK}?{query}", data).status_code == 400
        assert states([job]) == ["failed"]


class TestKeys:
    def test_a_key_is_shown_once_with_its_purpose(self, admin_client):
        assert "for your own integrations" in words(admin_client.get(f"{KEYS}add/"))
        response = admin_client.post(f"{KEYS}add/", {"name": "CRM", "tasks": f" {TASK},\r\n"})
        key, row = response.context_data["key"], ApiKey.objects.get()
        assert key in words(response)
        assert "no-store" in response["Cache-Control"]
        assert (row.digest, row.tasks) == (digest(key), [TASK])
        for url in (KEYS, f"{KEYS}{row.id}/change/", f"{KEYS}{row.id}/history/", "/admin/"):
            response = admin_client.get(url)
            assert "CRM" in response.text
            assert key not in response.text
            assert row.digest not in response.text

    def test_a_mistyped_task_is_named(self, admin_client):
        response = admin_client.post(f"{KEYS}add/", {"name": "CRM", "tasks": "os.system"})
        assert "“os.system” is not the dotted path of a task" in words(response)
        assert not ApiKey.objects.exists()

    def test_revoking_is_logged_and_final_even_if_the_keys_task_is_gone(self, admin_client):
        url = f"{KEYS}{ApiKey.objects.create(name='CRM', tasks=['gone.task']).id}/change/"
        admin_client.post(url, {"name": "CRM", "tasks": "gone.task", "revoke": "on"})
        assert ApiKey.objects.get().revoked_at
        assert LogEntry.objects.get().get_change_message() == "Changed Revoke this key."
        assert admin_client.get(url).status_code == 200
        assert admin_client.post(url, {"name": "CRM"}).status_code == 403

    def test_keys_have_permissions_of_their_own(self, operator):
        assert operator.get(KEYS).status_code == 403
        assert operator.post(f"{KEYS}add/", {"name": "CRM"}).status_code == 403
