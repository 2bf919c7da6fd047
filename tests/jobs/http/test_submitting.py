import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from uuid import uuid4

import pytest
from django.contrib.auth.models import Group
from django.core.exceptions import ImproperlyConfigured
from django.db import OperationalError, connection
from django.test import Client, RequestFactory
from psycopg import IsolationLevel

from jobs.models import ApiKey, Job, Submission
from jobs.testing import run_jobs
from jobs.views import submit
from tests.jobs.http import api
from tests.jobs.http.conftest import Caller, new_key
from tests.jobs.test_middleware import Tenants, tenant
from tests.support.waiting import wait_until


def test_a_job_is_accepted_at_once_and_polled_until_it_has_completed(caller):
    accepted = caller.submit("/accept", {"b": 1e20, "a": "é"})
    job_id = str(Job.objects.get().id)
    assert (accepted.status_code, accepted.json()) == (202, {"job_id": job_id, "status": "queued"})
    assert accepted["Location"] == f"/api/v1/jobs/{job_id}"
    polled = caller.get(accepted["Location"])
    assert "no-store" in polled["Cache-Control"]
    assert polled.json() | {"created_at": None} == {
        "job_id": job_id,
        "status": "queued",
        "attempts": 0,
        **dict.fromkeys(["progress", "result", "error", "created_at", "started_at", "finished_at"]),
    }
    run_jobs()
    done = caller.get(accepted["Location"]).json()
    assert (done["status"], done["attempts"]) == ("completed", 1)
    assert repr(done["result"]) == "{'b': 1e+20, 'a': 'é'}"
    times = [datetime.fromisoformat(done[f"{at}_at"]) for at in ("created", "started", "finished")]
    assert times == sorted(times)


def test_progress_shows_while_a_real_worker_runs_the_job(workers):
    caller = Caller(new_key())
    location = caller.submit("/progress", "go")["Location"]
    workers.start()
    workers.wait_until(lambda: caller.get(location).json()["progress"])
    running = caller.get(location).json()
    assert running["status"] == "running"
    assert running["progress"] == {"done": 1, "total": 4, "message": "first"}
    assert caller.post(f"{location}/cancel").status_code == 200
    workers.wait_until(lambda: caller.get(location).json()["status"] == "cancelled")


def test_an_error_is_one_line_without_the_servers_secrets(caller):
    location = caller.submit("/refuse", 1)["Location"]
    run_jobs(raise_errors=False)
    Job.objects.update(progress='{"done":1,"total":2,"message":"with added-by-the-server"}')
    failed = caller.get(location).json()
    assert failed["progress"]["message"] == "with ••••••"
    assert failed["status"] == "failed"
    assert failed["error"] == "PermanentError: the upstream refused ••••••"


@pytest.mark.parametrize(("budget", "shown"), [(100, "KeyError: ••••••"), (1, "KeyError")])
def test_an_error_does_not_repeat_a_steps_secret(caller, monkeypatch, budget, shown):
    monkeypatch.setattr("jobs.reports.job_secrets.MAX_BYTES", budget)
    location = caller.submit("/accept", 1)["Location"]
    Job.objects.update(error_type="KeyError", error_message="t0p")
    job = Job.objects.get()
    job.steps.create(kind="step", name="token", value='"t0p"', started_at=job.created_at)
    assert caller.get(location).json()["error"] == shown


def test_an_error_does_not_repeat_a_secret_that_the_progress_names(caller):
    location = caller.submit("/accept", 1)["Location"]
    progress = '{"done":1,"total":2,"message":"trying otp=471100"}'
    Job.objects.update(error_type="KeyError", error_message="471100", progress=progress)
    shown = caller.get(location).json()
    assert shown["error"] == "KeyError: ••••••"
    assert shown["progress"]["message"] == "trying otp=••••••"


@pytest.mark.parametrize("state", ["scheduled", "waiting", "available", "retryable"])
def test_every_state_before_running_reads_as_queued(caller, state):
    location = caller.submit("/accept", 1)["Location"]
    Job.objects.update(state=state)
    assert caller.get(location).json()["status"] == "queued"


def test_cancelling_can_be_repeated_but_comes_too_late_for_a_finished_job(caller):
    early, late = (caller.submit("/accept", n)["Location"] for n in (1, 2))
    for _ in range(2):
        response = caller.post(f"{early}/cancel")
        assert (response.status_code, response.json()["status"]) == (200, "cancelled")
    run_jobs()
    response = caller.post(f"{late}/cancel")
    assert (response.status_code, response.json()) == (
        409,
        {"error": "The job cannot be cancelled, because it has already completed."},
    )


def test_clean_gives_the_argument(caller):
    location = caller.submit("/cleaned", [1])["Location"]
    run_jobs()
    assert caller.get(location).json()["result"]["cleaned"] == [1]


@pytest.mark.parametrize(
    ("body", "status", "error"),
    [
        ("invalid", 400, "size: Too small. colour: Unknown."),
        ("forbidden", 403, "Not your team."),
        ("grow", 413, "Cannot store the arguments: larger than 1 MiB as JSON."),
    ],
)
def test_a_refusal_leaves_nothing_behind_not_even_its_idempotency_key(caller, body, status, error):
    response = caller.submit("/cleaned", body, once="k")
    assert (response.status_code, response.json()) == (status, {"error": error})
    assert not (Job.objects.exists() or Submission.objects.exists() or Group.objects.exists())
    assert caller.submit("/cleaned", "mended", once="k").status_code == 202


def test_a_view_may_have_url_parameters_a_queue_and_a_namespace(caller):
    assert caller.submit("/teams/7/accept", 1).status_code == 202
    assert Job.objects.get().queue == "teams"
    assert caller.submit("/v2/go", 1)["Location"].startswith("/v2/jobs/")


def test_without_the_polling_urls_nothing_is_enqueued_and_the_error_says_why(caller, settings):
    settings.ROOT_URLCONF = "django.conf.urls.i18n"
    request = RequestFactory().post("/", "1", "application/json", headers={"X-API-Key": caller.key})
    with pytest.raises(ImproperlyConfigured, match=r"jobs\.urls"):
        submit(api.accept)(request)
    assert not Job.objects.exists()


def test_submit_refuses_a_plain_function():
    with pytest.raises(TypeError, match="@task"):
        submit(print)


@pytest.mark.parametrize(
    ("method", "path", "allowed"),
    [
        ("get", "/accept", "POST"),
        ("get", "/api/v1/jobs/1/cancel", "POST"),
        ("delete", "/api/v1/jobs/1", "GET, HEAD"),
    ],
)
def test_another_method_is_refused_in_json(caller, method, path, allowed):
    response = getattr(caller, method)(path)
    assert (response.status_code, response["Allow"]) == (405, allowed)
    assert response.json()["error"]


def test_no_session_is_needed_where_the_project_requires_a_login(caller, settings):
    settings.MIDDLEWARE = [
        *settings.MIDDLEWARE,
        "django.contrib.auth.middleware.LoginRequiredMiddleware",
    ]
    location = caller.submit("/accept", 1)["Location"]
    assert caller.get(location).status_code == 200
    assert caller.post(f"{location}/cancel").status_code == 200
    assert caller.get("/api/v1/metrics").status_code == 200


def test_a_database_that_is_down_is_a_503(caller):
    def fail(*_):
        raise OperationalError("the connection is closed")

    with connection.execute_wrapper(fail):
        response = caller.get(f"/api/v1/jobs/{uuid4()}")
    assert (response.status_code, response["Retry-After"]) == (503, "5")
    assert response.json() == {"error": "The database is unavailable. Try again in a few seconds."}


def test_times_are_utc_without_use_tz(caller, settings):
    settings.USE_TZ, settings.TIME_ZONE = False, "Asia/Tokyo"
    created = caller.get(caller.submit("/accept", 1)["Location"]).json()["created_at"]
    assert created.endswith("Z")
    assert abs((datetime.now(UTC) - datetime.fromisoformat(created)).total_seconds()) < 600


class TestKeys:
    @pytest.mark.parametrize("key", [None, "", "jobs_wrong", "é\0"])
    def test_every_view_needs_a_known_key(self, caller, key):
        location = caller.submit("/accept", 1)["Location"]
        stranger = Client(headers={} if key is None else {"X-API-Key": key})
        for response in [
            stranger.post("/accept", "1", "application/json"),
            stranger.get(location),
            stranger.post(f"{location}/cancel"),
            stranger.get("/api/v1/metrics"),
        ]:
            assert response.status_code == 401
            assert "API key" in response.json()["error"]
        assert Job.objects.get().state == "available"

    def test_a_key_is_stored_hashed_and_can_be_revoked(self, caller):
        location = caller.submit("/accept", 1)["Location"]
        assert caller.key[11:] not in repr(ApiKey.objects.values().get())
        ApiKey.objects.update(revoked_at=datetime.now(UTC))
        assert caller.get(location).status_code == 401

    def test_a_bearer_token_opens_only_the_metrics(self, caller):
        client = Client(headers={"Authorization": f"bearer {caller.key}"})
        assert client.get("/api/v1/metrics").status_code == 200
        assert client.post("/accept", "1", "application/json").status_code == 401

    @pytest.mark.parametrize("name", ["accept", "former_name"])
    def test_a_key_may_be_limited_to_some_tasks(self, db, name):
        caller = Caller(new_key("--task", f"tests.jobs.http.api.{name}"))
        assert caller.submit("/accept", 1).status_code == 202
        assert caller.submit("/unique", 1).status_code == 403
        assert Job.objects.count() == 1

    def test_a_job_answers_only_to_the_pair_that_submitted_it(self, db):
        key = new_key()
        location = Caller(key, "north").submit("/accept", 1)["Location"]
        missing = Caller(key, "north").get(f"/api/v1/jobs/{uuid4()}")
        for other in [Caller(key), Caller(key, "south"), Caller(new_key(), "north")]:
            for response in [other.get(location), other.post(f"{location}/cancel")]:
                assert (response.status_code, response.content) == (404, missing.content)
        assert Caller(key, "north").get(location).json()["status"] == "queued"

    def test_jobs_from_code_and_malformed_ids_are_not_found(self, caller):
        for job_id in [api.accept.enqueue(1).id, "nonsense", "%00"]:
            response = caller.get(f"/api/v1/jobs/{job_id}")
            assert response.status_code == 404
            assert response.json() == {
                "error": "There is no such job for this API key and client key. "
                "Finished jobs are deleted after a while."
            }

    def test_two_callers_never_share_a_unique_job(self, db):
        key = new_key()
        callers = [Caller(key), Caller(key), Caller(key, "south"), Caller(new_key())]
        ids = [caller.submit("/unique", "same").json()["job_id"] for caller in callers]
        assert ids[0] == ids[1]
        assert len({*ids, api.tasks.unique.enqueue("same").id}) == 4
        assert callers[1].get(f"/api/v1/jobs/{ids[1]}").status_code == 200

    def test_the_middlewares_scope_parts_the_jobs_of_one_caller_too(self, caller, use_middleware):
        use_middleware(Tenants)
        ids = []
        for each, name in [(caller, "a"), (caller, "a"), (caller, "b"), (Caller(new_key()), "a")]:
            token = tenant.set(name)
            ids.append(each.submit("/unique", "same").json()["job_id"])
            tenant.reset(token)
        assert (ids[0], len(set(ids))) == (ids[1], 3)
        assert json.loads(Job.objects.get(id=ids[2]).meta) == {"tenant": "b"}

    def test_a_refusal_by_the_middleware_is_answered_like_one_by_clean(
        self, caller, use_middleware
    ):
        use_middleware(api.OverQuota)
        response = caller.submit("/accept", 1, once="k")
        assert (response.status_code, response.json()) == (403, {"error": "Over quota."})
        assert not Job.objects.exists()

    def test_polling_hides_a_secret_of_the_meta(self, caller):
        location = caller.submit("/accept", 1)["Location"]
        Job.objects.update(meta='{"token": "t0p"}', error_type="KeyError", error_message="t0p")
        assert caller.get(location).json()["error"] == "KeyError: ••••••"


class TestIdempotency:
    def test_the_same_key_and_body_get_the_same_job_however_the_json_is_spelt(self, caller):
        first = caller.send("/accept", '{"a": 1, "b": "é"}', once="k")
        run_jobs()
        again = caller.send("/accept", '{"b":"\\u00e9",\r\n"a":1}', once="k")
        assert (again.status_code, again["Location"]) == (202, first["Location"])
        assert again.json() == first.json() | {"status": "completed"}
        assert Job.objects.count() == 1

    @pytest.mark.parametrize(("path", "body"), [("/accept", 2), ("/accept", True), ("/unique", 1)])
    def test_the_same_key_with_another_request_is_a_conflict(self, caller, path, body):
        caller.submit("/accept", 1, once="k")
        assert caller.submit(path, body, once="k").status_code == 409
        assert Job.objects.count() == 1

    def test_keys_belong_to_their_caller_and_may_be_long(self, caller):
        for each in [caller, Caller(caller.key, "south" * 2000), Caller(new_key())]:
            assert each.submit("/accept", 1, once="k" * 10_000).status_code == 202
        assert Job.objects.count() == 3

    def test_a_key_is_free_again_once_its_job_is_gone(self, caller):
        first = caller.submit("/accept", 1, once="k").json()
        Job.objects.all().delete()
        assert caller.submit("/accept", 2, once="k").json()["job_id"] != first["job_id"]

    def test_the_cleaner_removes_a_submission_with_its_job(self, workers):
        Caller(new_key()).submit("/accept", 1, once="k")
        workers.start(KEEP_COMPLETED=0, CLEANER_INTERVAL=0.2)
        workers.wait_until(lambda: not Job.objects.exists())
        assert not Submission.objects.exists()

    @pytest.mark.parametrize("strict", [False, True], ids=["default", "atomic repeatable read"])
    def test_requests_in_flight_together_make_one_job(self, transactional_db, monkeypatch, strict):
        key, release, cleaned = new_key(), threading.Event(), []
        monkeypatch.setattr(api, "cleaning", [lambda: cleaned.append(release.wait(60))])
        if strict:
            options = {"isolation_level": IsolationLevel.REPEATABLE_READ}
            monkeypatch.setitem(connection.settings_dict, "ATOMIC_REQUESTS", True)
            monkeypatch.setitem(connection.settings_dict, "OPTIONS", options)

        def send():
            try:
                return Caller(key).submit("/cleaned", 1, once="k")
            finally:
                connection.close()

        def waiting():
            with connection.cursor() as cursor:
                cursor.execute("SELECT count(*) FROM pg_locks WHERE NOT granted")
                return cursor.fetchone()[0]

        with ThreadPoolExecutor(4) as pool:
            futures = [pool.submit(send) for _ in range(4)]
            try:
                wait_until(lambda: waiting() == 3)
            finally:
                release.set()
        answers = {(f.result().status_code, f.result().json()["job_id"]) for f in futures}
        assert answers == {(202, str(Job.objects.get().id))}
        assert cleaned == [True]
