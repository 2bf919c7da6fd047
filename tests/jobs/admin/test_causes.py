"""Groups of failures: their counts, their links and their buttons."""

import json
import random
import re
from io import StringIO
from urllib.parse import parse_qs

import pytest
from django.core.management import call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext

from jobs.admin.queries.cause_tokens import cause_from_token, token_for_cause
from jobs.models import Job
from jobs.reports.failures import read_failure_groups
from tests.jobs.admin.conftest import (
    BULK,
    LIST,
    OVERVIEW,
    count_queries,
    follow_link,
    listed,
    page_of,
    submit_form,
    words,
)
from tests.jobs.admin.rows import TASK, ago, make_job, make_jobs, make_step

pytestmark = pytest.mark.django_db

SECRET = "correct horse"


def fail(count, status, state="failed", **fields):
    """Returns the ids of jobs whose messages differ only in their URLs."""
    ids = [job.id for job in make_jobs(count, state, error_message=None, **fields)]
    with connection.cursor() as cursor:
        cursor.execute(
            "UPDATE jobs_job SET error_message = %s || ' Server Error: for url: /' || id "
            "WHERE id = ANY(%s)",
            [str(status), ids],
        )
    return ids


def queries_of_groups(client, state="failed"):
    return [item["query"] for item in client.get(OVERVIEW).context["failures"][state]]


def status(*arguments):
    call_command("jobs", "status", *arguments, stdout=(output := StringIO()))
    return output.getvalue()


@pytest.mark.parametrize(
    ("state", "action", "result"),
    [("failed", "retry-all", "available"), ("retryable", "cancel-all", "cancelled")],
)
def test_a_group_counts_lists_and_changes_the_same_jobs(operator, state, action, result):
    fail(30, 503, state)
    rare = fail(3, 502, state)
    fail(1, 502, "retryable" if state == "failed" else "failed")
    fail(1, 502, state, task="another.task")
    fail(1, 502, state, error_place="shop.tasks:99")
    fail(1, 502, state, error_type="builtins.OSError")
    groups = [group for group in read_failure_groups(10) if group.state == state]
    assert [group.count for group in groups] == [30, 3, 1, 1, 1]
    assert groups[1].sample_id == rare[-1]
    query = queries_of_groups(operator, state)[1]
    for more in ["", "&queue=default", "&q=Server"]:
        assert listed(operator.get(f"{LIST}?{query}{more}")) == rare[::-1]
    assert listed(operator.get(f"{LIST}?{query}&queue=another")) == []
    confirmation = operator.post(f"{BULK}?{query}", {"action": action})
    assert confirmation.context_data["count"].value == 3
    submit_form(operator, confirmation)
    assert set(Job.objects.filter(state=result).values_list("id", flat=True)) == set(rare)


def test_a_groups_list_has_pages(viewer):
    ids = fail(60, 503)
    fail(1, 502)
    first = viewer.get(f"{LIST}?{queries_of_groups(viewer)[0]}")
    second = follow_link(viewer, first, "before")
    assert listed(first) + listed(second) == ids[::-1]
    assert "60 jobs newest first" in words(second)


@pytest.mark.parametrize("state", ["failed", "available"])
def test_a_jobs_page_links_to_the_jobs_of_its_cause_even_once_it_has_gone(viewer, state):
    own, *same = fail(3, 502) + fail(2, 502, "retryable")
    fail(4, 503)
    Job.objects.filter(id=own).update(state=state)
    page = viewer.get(page_of(Job(id=own)))
    Job.objects.filter(id=own).delete()
    assert listed(follow_link(viewer, page, "cause")) == same[::-1]


@pytest.mark.django_db(transaction=True)
def test_jobs_that_failed_before_the_migration_are_grouped():
    call_command("migrate", "jobs", "0013", verbosity=0)
    try:
        fail(3, 503)
        fail(2, 502)
    finally:
        call_command("migrate", "jobs", verbosity=0)
    assert [group.count for group in read_failure_groups(10)] == [3, 2]


def test_the_released_filters_still_select_every_cause(viewer):
    ids = fail(2, 502) + fail(3, 503)
    query = {"state": "failed", "task": TASK, "error": "builtins.ValueError"}
    assert listed(viewer.get(LIST, query | {"place": "shop.tasks:12"})) == ids[::-1]


def test_the_groups_can_be_limited_to_a_task_and_to_the_largest_and_then_latest():
    fail(5, 500, task="another.task")
    fail(1, 501, at=ago(hours=1))
    [latest], [_, largest] = fail(1, 502), fail(2, 503, at=ago(hours=2))
    groups = read_failure_groups(2, task=TASK)
    assert [group.sample_id for group in groups] == [largest, latest]
    assert {(group.groups_in_state, group.jobs_in_state) for group in groups} == {(3, 4)}


def test_an_error_of_any_size_is_written_and_grouped(viewer):
    """These sizes lie on both sides of the limit of an index's row, and cannot be compressed."""
    letters = random.Random(0)

    def noise(count):
        return "".join(chr(letters.randrange(0x20000, 0x2A000)) for _ in range(count))

    names = {"error_type": noise(100), "error_place": noise(100)}
    ids = [
        make_job("failed", error_message=f"Bad '{noise(size)}'", **names).id
        for size in range(380, 500, 3)
    ]
    make_job("failed", error_message=f"Old '{noise(490)}'", **names)
    groups = read_failure_groups(10)
    assert [group.count for group in groups] == [len(ids), 1]
    assert groups[0].sample_id == ids[-1]
    assert listed(viewer.get(f"{LIST}?{queries_of_groups(viewer)[0]}")) == ids[::-1]


def test_the_status_tells_groups_apart_by_a_masked_message():
    fail(2, 503)
    job = make_job(
        "failed", kwargs={"password": SECRET}, error_message=f"No {SECRET} or t0p-s3cret"
    )
    make_step(job, "sign in", {"token": "t0p-s3cret"})
    text, data = status(), status("--json")
    first, second = json.loads(data)["failures"]
    assert (first["count"], second["count"]) == (2, 1)
    assert first["message"].startswith("503 Server Error") and second["message"].startswith("No ")
    assert first["message"] in text and second["message"] in text
    assert not re.search(f"{SECRET}|t0p-s3cret", text + data)


class TestTokens:
    @pytest.mark.parametrize("cause", [0, 1, -1, 2**63 - 1, -(2**63)])
    def test_a_token_stands_for_its_cause_under_this_sites_keys(self, settings, cause):
        token, old_key = token_for_cause(cause), settings.SECRET_KEY
        assert cause_from_token(token) == cause
        settings.SECRET_KEY = "another"
        assert cause_from_token(token) is None
        settings.SECRET_KEY_FALLBACKS = [old_key]
        assert cause_from_token(token) == cause

    def test_no_page_shows_the_hash_and_no_filter_takes_it(self, operator):
        job = make_job("failed")
        [group], [query] = read_failure_groups(1), queries_of_groups(operator)
        [token] = parse_qs(query)["cause"]
        spellings = [str(abs(group.cause)), f"{group.cause % 2**64:016x}"]
        for url in [OVERVIEW, page_of(job), f"{LIST}?{query}"]:
            assert not re.search("|".join(spellings), operator.get(url).text)
        for guess in [*spellings, token[:16] + spellings[1], token[:-1], "é" * 32]:
            response = operator.get(LIST, {"cause": guess})
            assert response.status_code == 400 and "This link is damaged" in words(response)
            assert (
                operator.post(f"{BULK}?cause={guess}", {"action": "retry-all"}).status_code == 400
            )


def scans_of(query):
    """Runs the query's plan, and returns its scans of the table of jobs."""

    def walk(node):
        if node.get("Relation Name") == "jobs_job":
            yield node
        for child in node.get("Plans", []):
            yield from walk(child)

    with connection.cursor() as cursor:
        cursor.execute(f"EXPLAIN (ANALYZE, FORMAT JSON) {query}")
        return list(walk(cursor.fetchone()[0][0]["Plan"]))


@pytest.mark.parametrize("analyzed", [False, True])
def test_causes_are_read_from_the_index_and_never_worked_out_again(operator, analyzed):
    make_jobs(2000, "completed")
    make_jobs(500, "failed")
    with connection.cursor() as cursor:
        if analyzed:
            cursor.execute("ANALYZE jobs_job")
        with CaptureQueriesContext(connection) as queries:
            [query] = queries_of_groups(operator)
            for more in ["", "&queue=default", "&q=boom"]:
                operator.get(f"{LIST}?{query}{more}")
            operator.post(f"{BULK}?{query}", {"action": "retry-all"})
        checked = 0
        for sql in [query["sql"] for query in queries]:
            if re.search("SAVEPOINT|set_config", sql):
                cursor.execute(sql)
            elif "regexp_replace" in sql:
                checked += 1
                scans = scans_of(sql)
                assert ("Index Only Scan", "jobs_job_cause") in [
                    (scan["Node Type"], scan.get("Index Name")) for scan in scans
                ]
                for scan in scans:
                    if "regexp_replace" in scan.get("Filter", ""):
                        assert "'Index Name': 'jobs_job_long_error'" in str(scan), scan
    assert checked == 5


def test_analyze_does_not_work_out_the_causes():
    make_jobs(20, "failed")
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE jobs_job")
        cursor.execute("SELECT DISTINCT tablename FROM pg_stats WHERE tablename ^@ 'jobs_job'")
        analysed = {name for (name,) in cursor}
    assert "jobs_job" in analysed
    assert "jobs_job_cause" not in analysed


def test_more_causes_take_no_more_queries(viewer):
    fail(1, 500)
    few = count_queries(viewer, OVERVIEW)
    for code in range(501, 515):
        fail(1, code)
    assert count_queries(viewer, OVERVIEW) == few
