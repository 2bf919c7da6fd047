from uuid import uuid4

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from jobs.admin import job_detail, job_list
from jobs.admin.queries import search, selection
from jobs.models import Job
from tests.jobs.admin.conftest import LIST, OVERVIEW, listed, page_of, words
from tests.jobs.admin.rows import (
    ago,
    make_attempt,
    make_dependent,
    make_job,
    make_jobs,
    make_worker,
)

pytestmark = pytest.mark.django_db


def every_page(client, query):
    ids = []
    while query is not None:
        response = client.get(f"{LIST}?{query}")
        ids += listed(response)
        query = response.context_data["older_query"]
    return ids


def test_a_row_shows_arguments_state_attempts_next_attempt_and_error(viewer):
    make_job(
        "retryable", args=[4711], kwargs={"to": "é"}, attempt=3, failures=3, run_at=ago(hours=-2)
    )
    text = words(viewer.get(LIST))
    assert 'tests.jobs.admin.tasks.notify user_id=4711, to="é" retryable default 3 of 25' in text
    assert "in 2 h ValueError boom" in text


@pytest.mark.parametrize(
    ("state", "attempt", "failures", "text"),
    [
        ("available", 0, 0, "0 of 3"),
        ("running", 2, 1, "2 of 3"),
        ("completed", 3, 2, "3 of 3"),
        ("failed", 3, 3, "3 of 3"),
        ("retryable", 3, 1, "3 of 5"),  # two were interrupted
        ("available", 3, 3, "3 of 4"),  # retried by hand
        ("running", 4, 3, "4 of 4"),
    ],
)
def test_attempts_are_told_against_the_tasks_own_limit(viewer, state, attempt, failures, text):
    make_job(state, task="tests.jobs.admin.tasks.sign_in", attempt=attempt, failures=failures)
    assert text in words(viewer.get(LIST))


def test_filters_combine(viewer):
    old = make_job("failed", at=ago(days=2), finished_at=ago(minutes=5), queue="emails")
    other = make_job("retryable", task="gone.task", error_type="builtins.KeyError", at=ago(hours=2))
    new = make_job(queue="emails")
    for query, jobs in {
        "": [new, other, old],
        "state=failed": [old],
        "queue=emails": [new, old],
        "queue=emails&time=hour": [new],
        "task=gone.task": [other],
        "error=builtins.KeyError": [other],
        "time=day": [new, other],
        "time=older": [old],
        "time=finished-hour": [old],
        "queue=' OR true --%25": [],
    }.items():
        assert listed(viewer.get(f"{LIST}?{query}")) == [job.id for job in jobs], query
    menus = viewer.get(LIST).text
    assert all(f'value="{v}"' in menus for v in ["emails", "gone.task", "builtins.KeyError"])


@pytest.mark.parametrize("query", ["state=faild", "before=1", "q=%00", "time=x", "q=" + "x" * 501])
def test_a_filter_that_is_not_understood_is_an_error_and_lists_nothing(viewer, query):
    make_job()
    response = viewer.get(f"{LIST}?{query}")
    assert (response.status_code, listed(response)) == (400, [])
    assert 'role="alert"' in response.text


@pytest.mark.parametrize("sampled", [False, True])
def test_paging_meets_each_job_once_even_when_the_count_is_estimated(viewer, monkeypatch, sampled):
    monkeypatch.setattr(job_list, "PAGE_SIZE", 100)
    if sampled:
        monkeypatch.setattr(selection, "sample_percent", lambda pages=0: 60)
        monkeypatch.setattr(selection, "EXACT_UP_TO", 10)
    wanted = []
    for _ in range(3):
        wanted += make_jobs(150, queue="wanted")
        make_jobs(200, queue="other")
    assert every_page(viewer, "queue=wanted") == [job.id for job in reversed(wanted)]
    text = words(viewer.get(f"{LIST}?queue=wanted"))
    assert ("estimated, newest first" if sampled else "450 jobs newest first") in text


@pytest.mark.parametrize(
    "query", ["state=failed", "error=builtins.ValueError", "time=finished-day"]
)
def test_common_filters_and_the_overview_do_not_read_the_whole_table(viewer, query):
    make_jobs(30, "failed")
    make_jobs(30, "available")
    with connection.cursor() as cursor:
        cursor.execute("""
            INSERT INTO jobs_job
                (id, task, queue, state, arguments, created_at, run_at, finished_at)
            SELECT gen_random_uuid(), 't', 'q', 'completed', '[[],{}]', t, t, t
            FROM generate_series(1, 10000), LATERAL (SELECT now() - interval '2 days') old(t);
            ANALYZE jobs_job
        """)
        with CaptureQueriesContext(connection) as queries:
            viewer.get(f"{LIST}?{query}")
            viewer.get(OVERVIEW)
        cursor.execute("SET LOCAL enable_seqscan = off")
        for sql in [query["sql"] for query in queries if "jobs_job" in query["sql"]]:
            cursor.execute(f"EXPLAIN {sql}")
            assert "Seq Scan on jobs_job" not in str(cursor.fetchall()), sql


class TestSearch:
    @pytest.fixture
    def find(self, viewer):
        def find(text, **filters):
            return set(listed(viewer.get(LIST, {"q": text} | filters)))

        return find

    def test_a_number_is_found_whole_and_never_inside_an_id(self, find):
        by_name = {make_job(args=[4711]).id, make_job(kwargs={"order": {"user_id": "4711"}}).id}
        elsewhere = {
            make_job(kwargs={"ids": [1, 4711]}).id,
            make_job("failed", error_message="No user 4711.").id,
        }
        make_job(args=[47110], id="01904711-4711-7711-8711-000000004711")
        make_job(kwargs={"a": 0.4711, "b": 4711.5, "c": "01904711-4711-7711-8711-000000004711"})
        assert find("4711") == find(' "4711"\t') == by_name | elsewhere
        for spelling in ["user_id=4711", "user_id = 4711", 'USER_ID="4711"']:
            assert find(spelling) == by_name

    def test_an_id_a_task_or_an_error_is_found(self, find):
        job = make_job("failed", task="shop.send_invoice", error_message="Connection RESET by peer")
        make_job()
        for text in [f" {job.id}".upper(), job.id.hex, "Invoice", "connection reset", "ValueError"]:
            assert find(text) == {job.id}
        assert find("invoice", state="completed") == set()

    def test_an_id_that_is_an_argument_is_found(self, find):
        value = str(uuid4())
        job = make_job(args=[value])
        assert find(value) == {job.id}

    @pytest.mark.parametrize(
        "text", ["100%", "a_b", "C:\\temp", 'say "hi" now', "Köln", "a=b", "{"]
    )
    def test_text_is_taken_literally(self, find, text):
        job = make_job(args=[f"before {text} after"])
        make_job(args=["1000 axb"])
        assert find(text) == {job.id}

    def test_large_arguments_are_searched_too(self, find):
        job = make_job(args=["x" * 500_000], kwargs={"order": 4711})
        assert find("order=4711") == {job.id}

    def test_every_match_is_met_once_across_windows_chunks_and_pages(self, viewer, monkeypatch):
        monkeypatch.setattr(search, "MIN_WINDOW", 7)
        monkeypatch.setattr(search, "CANDIDATES_PER_QUERY", 5)
        monkeypatch.setattr(job_list, "SEARCH_COUNTS_UP_TO", 60)
        wanted = []
        for count in (1, 70, 3, 40):
            wanted += make_jobs(count, args=[4711])
            make_jobs(45, args=[47110 if count == 3 else 1])
        assert every_page(viewer, "q=4711") == [job.id for job in reversed(wanted)]
        assert "At least 60 jobs" in words(viewer.get(f"{LIST}?q=4711"))

    def test_a_search_that_runs_out_of_time_says_how_to_narrow_it(self, viewer, monkeypatch):
        def slowly(before, size):
            search.fetch_all("SELECT pg_sleep(600)")

        make_job(args=[4711])
        monkeypatch.setattr(job_list, "SEARCH_SECONDS", 0.05)
        monkeypatch.setattr(search, "_window_floor", slowly)
        text = words(viewer.get(f"{LIST}?q=4711"))
        assert "Narrow it by state, queue or task" in text
        assert "No job matches" not in text
        assert search.fetch_all("SHOW statement_timeout") == [("0",)]


class TestJobPage:
    def test_it_leads_with_the_error_and_keeps_every_attempt_after_a_retry(self, operator):
        job = make_job("failed", attempt=2, error_message="second", traceback="Trace two")
        make_attempt(job, 1, "Trace one", worker="other:2:b", ending="abandoned")
        text = words(operator.get(page_of(job)))
        assert "notify failed Retry" in text
        assert text.index("builtins.ValueError: second") < text.index("Attempt 2 failed")
        response = operator.post(
            f"{LIST}{job.id}/act/", {"action": "retry", "next": page_of(job)}, follow=True
        )
        text = words(response, "attempts")
        assert text.index("Trace two") < text.index("Attempt 1 abandoned") < text.index("Trace one")
        assert "took 2 s · other:2:b" in text
        assert "Retried. operator" in words(response, "history")

    def test_the_attempt_that_completed_is_shown_with_the_result(self, viewer):
        job = make_job("completed", attempt=2, result='{"sent":3}')
        response = viewer.get(page_of(job))
        assert "Attempt 2 completed" in words(response, "attempts")
        assert words(response, "result") == 'Result {"sent": 3}'

    def test_many_attempts_come_in_pages(self, viewer, monkeypatch):
        monkeypatch.setattr(job_detail, "ATTEMPTS_PER_PAGE", 2)
        job = make_job("failed", attempt=3)
        for number in (1, 2, 3):
            make_attempt(job, number, f"Trace {number}")
        assert "?before=2#attempts" in viewer.get(page_of(job)).text
        assert words(viewer.get(page_of(job), {"before": 2}), "attempts").endswith("Trace 1")

    def test_it_says_what_a_job_waits_for_and_what_waits_for_it(self, viewer):
        done, failed = make_job("completed", task="a.done"), make_job("failed", task="a.broken")
        jobs = [make_dependent(done, failed, task="a.then") for _ in range(25)]
        Job.objects.filter(id=done.id).delete()
        with CaptureQueriesContext(connection) as queries:
            assert "List all 25" in words(viewer.get(page_of(failed)), "waits_for")
        assert sum("SAVEPOINT" not in query["sql"] for query in queries) <= 19
        response = viewer.get(page_of(jobs[0]))
        assert "This job is waiting for 1 upstream job." in words(response)
        assert f"a.broken failed {done.id} deleted" in words(response, "awaited_by")
        assert len(listed(viewer.get(LIST, {"waits_for": failed.id}))) == 25
        assert listed(viewer.get(LIST, {"awaited_by": jobs[0].id})) == [failed.id]

    def test_it_shows_the_limit_that_a_job_carries_until_a_worker_has_seen_its_key(self, viewer):
        job = make_job("waiting", limit_key="k", max_running=2, rate_count=100, rate_seconds=60)
        text = words(viewer.get(page_of(job)))
        assert f"Limit {job.task} Running 0 of 2 at once Starts 0 of 100 in 1 min" in text

    def test_a_task_that_is_gone_is_still_shown(self, viewer):
        text = words(viewer.get(page_of(make_job(task="gone.task", args=["kept"]))))
        assert "cannot be imported" in text
        assert '"kept"' in text

    def test_a_missing_job_is_not_found(self, viewer):
        for job_id in (uuid4(), "nonsense"):
            assert viewer.get(f"{LIST}{job_id}/change/").status_code == 404


def test_markup_and_odd_text_stay_text_on_every_page(operator):
    evil = "<img src=x>\"'{{ 7 }}"
    worker = make_worker(evil, queues=[evil])
    fields = dict.fromkeys(["task", "queue", "error_type", "error_message", "error_place"], evil)
    fields |= {"kwargs": {evil: evil}, "worker": worker.id, "progress": None}
    progress = '{"done":1,"total":2,"message":"<img src=x>"}'
    jobs = [
        make_job("failed", traceback=evil, **fields),
        make_job("running", **fields | {"progress": progress}),
        make_job("completed", result='["<img src=x>","\\ud800\\u0000"]', **fields),
        make_job("scheduled", run_at="9999-12-31T23:59:59Z"),
        make_job(args=["x" * 1_000_000]),
    ]
    Job.objects.filter(id=jobs[0].id).update(arguments='[["\\ud800\\u0000"],{"\\udfff":1}]')
    responses = [operator.get(url) for url in [OVERVIEW, "/admin/", *map(page_of, jobs)]]
    responses += [operator.get(LIST), operator.get(LIST, {"q": evil, "place": evil})]
    responses.append(operator.post(f"{LIST}bulk/?queue={evil}", {"action": "retry-all"}))
    for response in responses:
        assert response.status_code == 200
        assert "<img src=x" not in response.text
        assert len(response.content) < 300_000
    assert evil in words(responses[0])
