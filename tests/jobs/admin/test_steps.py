"""What a job's page shows of its steps, its wait and its children."""

import re
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from jobs import EventTimeout, cancel, prepare, retry, send_event
from jobs.admin.queries import steps as step_queries
from jobs.models import Job, Step
from jobs.reports import job_secrets
from tests.jobs.admin.conftest import (
    LIST,
    OVERVIEW,
    count_queries,
    follow_link,
    listed,
    page_of,
    words,
)
from tests.jobs.admin.rows import ago, make_job, make_step, make_steps
from tests.jobs.admin.tasks import sign_in
from tests.jobs.steps.helpers import fail_first, run
from tests.jobs.steps.tasks import double, listen, nap, play_once, unique_double

SECRET = "hunter2-xyzzy"


def test_a_job_without_steps_shows_nothing_of_them(operator):
    text = words(operator.get(page_of(make_job("failed", traceback="ValueError"))))
    assert not re.search("step|event|children|parent", text, re.IGNORECASE)


def test_steps_come_in_order_with_their_times_and_values(viewer):
    job = make_job("completed")
    make_step(job, "<b>charge</b>", {"id": "<i>7"}, started_at=ago(seconds=90))
    make_step(job, "book", None)
    make_step(job, "rest", kind="sleep", started_at=ago(hours=3), due_at=ago(hours=1))
    make_step(job, "review", kind="event", started_at=ago(minutes=5))
    make_step(job, "review", [5], kind="sent")
    assert re.fullmatch(
        r'Steps <b>charge</b> 1 min 30 s 1 · .* \{"id": "<i>7"\} book .* rest 2 h 3 · .* sleep '
        r"until .* review 5 min 4 · .* wait for an event \[5\]",
        words(viewer.get(page_of(job)), "steps"),
    )


def test_the_step_that_failed_is_marked_until_the_job_moves_on(viewer, start):
    work = fail_first()
    job = start(lambda job: [job.step("one", lambda: 1), job.step("two", work)], play_once)
    run()
    page = viewer.get(page_of(job))
    assert words(page, "steps").endswith("two failed See its error")
    assert "in the step “two”" in words(page, "attempts")
    retry(job)
    assert "two" not in words(viewer.get(page_of(job)), "steps")
    run()
    assert "failed" not in words(viewer.get(page_of(job)), "steps")


def test_a_sleeping_job_says_when_it_wakes_and_not_what_went_wrong_before(viewer, start):
    work = fail_first()
    job = start(lambda job: [job.step("try", work), job.sleep("rest", timedelta(days=14))])
    run()
    run()
    page = viewer.get(page_of(job))
    assert "sleeping in its step “rest”, and wakes in 14 d" in words(page, "waiting")
    assert "Jobs that fail like this" not in page.text
    assert "scheduled sleeping" in words(viewer.get(LIST))
    cancel(job)
    page = viewer.get(page_of(job))
    assert "rest not over" in words(page, "steps")
    assert 'id="waiting"' not in page.text


def test_a_wait_for_an_event_is_named_with_its_timeout(viewer):
    patient, hasty = listen.enqueue(), listen.enqueue(7200)
    run()
    assert words(viewer.get(page_of(patient)), "waiting") == (
        "This job is waiting for the event “news”. The wait has no timeout."
    )
    assert "times out in 2 h" in words(viewer.get(page_of(hasty)), "waiting")
    Step.objects.filter(job=hasty.id).update(due_at=ago(seconds=1))
    assert "“news” is over" in words(viewer.get(page_of(hasty)), "waiting")


def test_a_timeout_differs_from_an_event_with_no_payload(viewer, start):
    def script(job):
        job.wait_for_event("came")
        with pytest.raises(EventTimeout):
            job.wait_for_event("missed", 60)

    send_event(job := start(script), "came")
    run(expire_waits=True)
    text = words(viewer.get(page_of(job)), "steps")
    assert "missed timed out" in text
    assert "came timed out" not in text


def test_events_that_came_early_are_listed_apart(viewer, monkeypatch):
    monkeypatch.setattr(step_queries, "EARLY_EVENTS_LISTED", 2)
    job = listen.enqueue()
    for name in ("news", "x", "y", "z"):
        send_event(job, name, name.upper())
    assert 'id="steps"' not in viewer.get(page_of(job)).text
    run()
    text = words(viewer.get(page_of(job)), "events")
    assert re.search(r'x .* "X" y .* "Y" These are the first 2 by name, of 3\.', text)
    assert "news" not in text


class TestChildren:
    def test_they_are_kept_apart_from_upstream_and_other_awaited_jobs(self, viewer, script):
        upstream, later = double.enqueue(1), ago(hours=-1)
        child = prepare(double.using(run_after=later), 2)
        shared = prepare(unique_double, 3)
        number = script(lambda job: job.wait_for_jobs("pack", [child, shared]))
        parent = prepare(play_once, number).after(upstream).enqueue()
        run()
        child = Job.objects.get(state="scheduled")
        shared = Job.objects.get(task=unique_double.module_path)
        page = viewer.get(page_of(parent))
        assert "“pack” is still waiting for 1 job." in words(page, "waiting")
        assert "wait for 2 jobs" in words(page, "steps")
        assert '"ids"' not in words(page)
        assert set(listed(follow_link(viewer, page, "wait"))) == {child.id, shared.id}
        for name, job in [
            ("awaited_by", upstream),
            ("children_of", child),
            ("step_awaited_by", shared),
        ]:
            section = re.search(rf'<section id="{name}".*?</section>', page.text, re.DOTALL)[0]
            assert re.findall('href="(.*?)"', section) == [page_of(job)]
            assert list(map(str, listed(viewer.get(LIST, {name: parent.id})))) == [str(job.id)]

        page = viewer.get(page_of(child))
        assert f"Parent {play_once.module_path} waiting" in words(page, "details")
        assert page_of(parent) in page.text
        assert "Dependent jobs" not in page.text
        assert "play_once" in words(viewer.get(page_of(shared)), "step_waits_for")

    def test_a_wait_that_failed_is_marked_in_its_place(self, viewer, start):
        job = start(lambda job: job.wait_for_jobs("pack", [prepare(sign_in, "ann", "x")]))
        run()
        text = words(viewer.get(page_of(job)), "steps")
        assert text.count("pack") == 1
        assert "pack failed" in text

    def test_an_awaited_job_that_is_stalled_is_pointed_out(self, viewer, start):
        failed = sign_in.enqueue("ann", "x")
        last = prepare(double, 2).after(prepare(double, 1).after(failed)).enqueue()
        job = start(lambda job: job.wait_for_jobs("pack", [last]))
        run()
        page = viewer.get(page_of(job))
        assert f'{page_of(last)}">One of them is stalled' in page.text
        assert f'{page_of(failed)}">a job that has failed' in page.text
        retry(failed)
        assert "stalled" not in words(viewer.get(page_of(job)), "waiting")


class TestSecrets:
    @pytest.mark.parametrize(
        ("kind", "name", "value"),
        [
            ("step", "log in", {"session": {"apiKey": SECRET}}),
            ("step", "fetch token", SECRET),
            ("sent", "approval", {"otp": SECRET}),
        ],
    )
    def test_those_of_steps_are_masked_wherever_they_are_repeated(
        self, viewer, trusted, kind, name, value
    ):
        said = f"refused {SECRET}"
        failed = make_job("failed", error_message=said, traceback=said, step_name=said)
        running = make_job("running", progress=f'{{"done":1,"message":"{said}"}}')
        completed = make_job("completed", result=f'"{said}"')
        for job in (failed, running, completed):
            make_step(job, name, value, kind=kind)
            make_step(job, "echo", said)
        for url in (OVERVIEW, LIST, *map(page_of, (failed, running, completed))):
            page = viewer.get(url)
            assert "refused ••••••" in page.text
            assert SECRET not in page.text
            assert said in trusted.get(url).text
        assert listed(viewer.get(LIST, {"q": SECRET})) == []
        assert listed(viewer.get(LIST, {"q": "refused"})) == [failed.id]
        assert listed(trusted.get(LIST, {"q": SECRET})) == [failed.id]

    def test_those_of_arguments_are_masked_in_names_and_values(self, viewer):
        name = f"confirm {SECRET}"
        job = make_job("waiting", args=[1, SECRET], blocked=True, step_kind="event", step_name=name)
        make_step(job, f"use {SECRET}", [SECRET])
        make_step(job, name, kind="event")
        make_step(job, f"early {SECRET}", SECRET, kind="sent")
        page = viewer.get(page_of(job))
        assert "the event “confirm ••••••”" in words(page, "waiting")
        assert SECRET not in page.text

    @pytest.mark.parametrize(("budget", "most"), [("MAX_BYTES", 20), ("MAX_VALUES", 1)])
    def test_messages_are_withheld_if_the_steps_are_too_much_to_read(
        self, viewer, trusted, monkeypatch, budget, most
    ):
        monkeypatch.setattr(job_secrets, budget, most)
        job = make_job("failed", error_message=f"refused {SECRET}", traceback=SECRET)
        make_step(job, "log in", {"token": SECRET})
        make_step(job, "echo", SECRET)
        for url in (OVERVIEW, LIST, page_of(job)):
            assert SECRET not in viewer.get(url).text
        assert "too much to search for secrets" in words(viewer.get(page_of(job)))
        assert listed(viewer.get(LIST, {"q": "refused"})) == []
        assert f"refused {SECRET}" in words(trusted.get(page_of(job)))


class TestManySteps:
    def test_they_come_in_pages_that_begin_with_the_latest(self, viewer):
        job = make_job("failed", step_kind="step", step_name="next")
        make_steps(job, 120)
        page = viewer.get(page_of(job))
        assert words(page, "steps").startswith("Steps 71 to 120 of 120")
        assert "next failed" in words(page, "steps")
        earlier = follow_link(viewer, page, "steps", 1)
        assert re.findall(r"step (\d+)", words(earlier, "steps")) == list(map(str, range(21, 71)))
        assert "next failed" not in words(earlier, "steps")
        assert "1 to 50 of" in words(follow_link(viewer, page, "steps", 0), "steps")
        assert "71 to 120 of" in words(follow_link(viewer, earlier, "steps", 2), "steps")
        for odd in ("0", "-1", "x", "9" * 30, "500"):
            page = viewer.get(page_of(job), {"steps": odd, "value": odd})
            assert "71 to 120 of" in words(page, "steps")

    def test_a_large_value_is_shown_only_when_asked_for(self, viewer):
        job = make_job("completed")
        make_step(job, "download", {"body": "w" * 50_000, "token": SECRET})
        page = viewer.get(page_of(job))
        assert "Show the value (48.9 KB)" in words(page, "steps")
        assert "www" * 10 not in page.text
        opened = follow_link(viewer, page, "value")
        assert "w" * 50_000 in opened.text
        assert SECRET not in opened.text

    def test_the_page_is_small_and_makes_as_many_queries_as_for_few(self, viewer):
        job = nap.enqueue(3600)
        make_steps(job, 2)
        run()
        few = count_queries(viewer, page_of(job))
        Step.objects.filter(kind="step").delete()
        make_steps(job, 9_999, "w" * 3300)
        assert count_queries(viewer, page_of(job)) == few <= 20
        assert len(viewer.get(page_of(job)).content) < 50_000

    def test_a_list_reads_the_steps_of_all_its_jobs_at_once(self, viewer):
        for _ in range(5):
            make_steps(make_job("failed"), 3)
        with CaptureQueriesContext(connection) as queries:
            assert words(viewer.get(LIST)).count("boom") == 5
        assert sum("jobs_step" in query["sql"] for query in queries) == 1
