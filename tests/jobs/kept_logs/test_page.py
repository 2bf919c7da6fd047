"""The log on a job's page, and the page's refreshing."""

import re

import pytest

from jobs.admin import job_detail
from jobs.masking import HIDDEN
from jobs.reports import job_secrets
from jobs.store import logs
from jobs.store.connection import CallerConnection
from jobs.store.states import FINISHED, State
from jobs.testing import run_jobs
from tests.jobs.admin.conftest import count_queries, follow_link, page_of, words
from tests.jobs.admin.rows import ago, make_job
from tests.jobs.kept_logs import tasks
from tests.jobs.kept_logs.helpers import numbers, run_log

SECRET = "Zq7xW9vK3mP5"


def store(job, *texts, **fields):
    logs.write(CallerConnection(), [run_log(job, *texts, **fields)])


def shown(client, job):
    return [row["text"] for row in client.get(page_of(job)).context_data["log_rows"]]


def test_a_completed_attempts_lines_are_shown_as_text(viewer):
    result = tasks.say.enqueue("<script>alert(1)</script>", "{{ job.id }}")
    run_jobs()
    response = viewer.get(page_of(result))
    line = r"\d\d:\d\d:\d\d\.\d{3} INFO shop.tasks"
    expected = rf"Log of attempt 1 2 lines \S+ UTC {line} <script>alert\(1\)</script> {line} {{{{"
    assert re.match(expected, words(response, "log"))
    assert "<script>alert" not in response.text


def test_the_page_says_how_many_lines_were_left_out_and_where(viewer):
    store(job := make_job("running"), *numbers(1500))
    text = words(viewer.get(page_of(job)), "log")
    assert re.search(r"1,500 lines .* 99 1,300 lines were left out here. \S+ INFO \S+ 1400 ", text)


def test_the_latest_log_is_shown_and_the_others_are_linked(viewer):
    store(job := make_job("failed", attempt=25, traceback="boom"), "said in 1.")
    few = count_queries(viewer, page_of(job))
    for attempt in range(2, 26):
        store(job, f"said in {attempt}.", attempt=attempt)
    assert count_queries(viewer, page_of(job)) == few
    response = viewer.get(page_of(job))
    assert re.findall(r"said in \d+", response.text) == ["said in 25"]
    assert "said in 25." in words(follow_link(viewer, response, "log", 0), "log")
    assert "said in 1." in words(follow_link(viewer, response, "log", 1), "log")
    for missing in ("26", "x", "9" * 30):
        assert "said in 25." in viewer.get(page_of(job), {"log": missing}).text


def test_a_missing_log_is_mentioned_only_with_the_option(viewer, use_options):
    job = make_job("completed")
    assert "No log lines have been kept" in viewer.get(page_of(job)).text
    use_options()
    assert 'id="log"' not in viewer.get(page_of(job)).text


def test_secrets_are_masked_for_those_who_may_not_see_them(viewer, trusted):
    texts = [f"signing in with {SECRET}", "token=abc123", "done"]
    store(job := make_job("running", kwargs={"password": SECRET}), *texts)
    assert shown(viewer, job) == [f"signing in with {HIDDEN}", f"token={HIDDEN}", "done"]
    assert shown(trusted, job) == texts


def test_a_line_that_mentions_a_secrets_name_leaves_the_others_readable(viewer):
    others = ["  opened a connection for 3 customers", "the email has expired", "sent '/a'"]
    for start, rest in [
        ("cache key:", "customer-17"),
        ("Missing key:", "email"),
        ("Could not refresh token:", "connection refused"),
        ("Unexpected token:", "' at position 0"),
    ]:
        store(
            job := make_job("failed", error_message=f"{start} {rest}"), f"{start} {rest}", *others
        )
        assert shown(viewer, job) == [f"{start} {HIDDEN}", *others]


def test_a_secret_that_spans_lines_is_masked_and_the_lines_stay_apart(viewer):
    job = make_job("running", kwargs={"password": f"{SECRET}\nsecond\nthird"})
    store(job, "a\nb", f"got {SECRET}", "second\nthird!", "", f"again {SECRET}\nsecond", "end")
    assert shown(viewer, job) == [
        "a\nb",
        f"got {HIDDEN}",
        f"{HIDDEN}\n{HIDDEN}!",
        "",
        f"again {HIDDEN}\n{HIDDEN}",
        "end",
    ]


@pytest.mark.parametrize("before", ["", "postgres://shop:", "password="])
def test_no_part_of_a_secret_shows_at_a_cut(viewer, before):
    arguments = {} if before else {"password": SECRET}
    for characters_left in (2, 7, len(SECRET)):
        text = f" {before}{SECRET}@host".rjust(8000 + len(SECRET) + 5 - characters_left, ".")
        store(job := make_job("running", kwargs=arguments), text)
        [line] = shown(viewer, job)
        assert line.startswith("." * 7000) and SECRET[:2] not in line
        assert line.endswith(("[… the rest was cut]", HIDDEN))


def test_the_log_is_withheld_unless_every_secret_is_known(viewer, trusted, start, monkeypatch):
    monkeypatch.setattr(job_secrets, "MAX_BYTES", 1)
    result = start(lambda job: tasks.logger.info(job.step("token", lambda: SECRET)))
    run_jobs()
    assert "only with the permission to see secrets" in words(viewer.get(page_of(result)), "log")
    assert (shown(viewer, result), shown(trusted, result)) == ([], [SECRET])


def refreshes(client, job):
    return "data-live data-refresh" in client.get(page_of(job)).text


@pytest.mark.parametrize("state", State.values)
def test_the_page_refreshes_until_the_job_has_finished(viewer, state):
    assert refreshes(viewer, make_job(state, at=ago(hours=1))) == (state not in FINISHED)


def test_it_refreshes_once_more_if_lines_may_be_on_their_way(viewer, use_options, monkeypatch):
    monkeypatch.setattr(job_detail, "LAST_LINES_WITHIN", 3600)
    assert refreshes(viewer, job := make_job("completed"))
    use_options()
    assert not refreshes(viewer, job)
