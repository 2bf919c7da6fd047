"""The buttons and the overview tell the truth about jobs that sleep or wait in a step."""

import re
from datetime import timedelta

import pytest
from django.utils import timezone

from jobs import cancel, prepare, schedule
from jobs.models import Job, Minute, Schedule, StoredSchedule
from jobs.reports import workflows
from jobs.reports.sql import fetch_all, local_settings
from jobs.reports.status import Status
from jobs.reports.text import status_as_text
from tests.jobs.admin.conftest import BULK, LIST, OVERVIEW, page_of, submit_form, words
from tests.jobs.admin.rows import ago, make_dependent, make_job, make_jobs, make_worker
from tests.jobs.admin.tasks import notify
from tests.jobs.steps.helpers import fail_first, row, run
from tests.jobs.steps.tasks import listen, nap, play_once

WAITS_FOR_EVENT = {"blocked": True, "step_kind": "event", "step_name": "news"}


def act(client, job, action, **fields):
    fields |= {"action": action, "next": page_of(job)}
    return words(client.post(f"{LIST}{job.id}/act/", fields, follow=True))


def sleep_shown(client, job):
    return re.search(r'name="sleep" value="(\d*)"', client.get(page_of(job)).text)[1]


def test_the_button_ends_only_the_sleep_that_its_page_showed(operator, start):
    job = start(lambda job: [job.sleep("first", 3600), job.sleep("second", 3600)])
    run()
    assert "End sleep now" in words(operator.get(page_of(job)))
    first = sleep_shown(operator, job)
    assert "sleep was ended" in act(operator, job, "retry", sleep=first)
    run()
    assert "has moved on" in act(operator, job, "retry", sleep=first)
    assert (row(job).state, row(job).step_name) == ("scheduled", "second")


def test_a_second_click_on_retry_ends_no_sleep(operator, start):
    work = fail_first()
    job = start(lambda job: [job.step("try", work), job.sleep("rest", 3600)], play_once)
    run()
    none = sleep_shown(operator, job)
    act(operator, job, "retry", sleep=none)
    run()
    assert "has moved on" in act(operator, job, "retry", sleep=none)
    assert row(job).state == "scheduled"


def test_a_bulk_retry_neither_counts_nor_wakes_sleeping_jobs(operator):
    sleeper = nap.enqueue(3600)
    run()
    page = operator.post(BULK, {"action": "retry", "job": sleeper.id}, follow=True)
    assert "can be woken only on its own page" in words(page)
    make_job("scheduled", run_at=ago(hours=-1))
    make_job("cancelled", step_kind="sleep", step_name="nap")
    page = operator.post(BULK, {"action": "retry-all"})
    assert "Retry 2 jobs?" in words(page)
    assert "Retried 2 jobs." in words(submit_form(operator, page, follow=True))
    assert row(sleeper).state == "scheduled"
    assert "Cancel 3 jobs?" in words(operator.post(BULK, {"action": "cancel-all"}))


def test_cancel_and_retry_say_what_becomes_of_the_children(operator, start):
    job = start(lambda job: job.wait_for_jobs("pack", [prepare(listen)]))
    run()
    assert "children were cancelled too" in act(operator, job, "cancel")
    assert set(Job.objects.values_list("state", flat=True)) == {"cancelled"}
    assert "awaited jobs that did not complete were retried" in act(operator, job, "retry")
    assert set(Job.objects.values_list("state", flat=True)) == {"waiting"}


def test_retry_says_where_a_job_goes_on(operator, start):
    sleeper, listener = nap.enqueue(3600), listen.enqueue()
    failed = start(lambda job: [job.step("one", int), job.step("two", fail_first())], play_once)
    run()
    cancel(sleeper)
    cancel(listener)
    assert "goes back to its sleep" in act(operator, sleeper, "retry")
    assert "goes back to its wait" in act(operator, listener, "retry")
    assert "after its last recorded step" in act(operator, failed, "retry")


def test_stop_does_not_promise_to_stop_a_task_that_has_committed(operator):
    text = act(operator, make_job("running", result="null"), "cancel")
    assert "told to stop, but it will complete" in text
    assert "transaction has committed" in text


def test_a_schedule_that_its_job_holds_up_says_so_and_is_no_problem(operator, schedules):
    make_worker()
    job = make_job("waiting", at=ago(days=30), started_at=ago(days=30), **WAITS_FOR_EVENT)
    Schedule.objects.create(task=schedules[0], next_at=ago(hours=-1), job_id=job.id)
    form = {"action": "run", "task": schedules[0]}
    page = operator.post(f"{LIST}schedule/", form, follow=True)
    assert "Nothing will run now" in words(page)
    assert "held up its job waits for an event" in words(page, "schedules")
    assert "held up by its job" in status_as_text(Status())
    assert Status().problems == []
    cancel(job.id)
    page = operator.post(f"{LIST}schedule/", form, follow=True)
    assert "hourly will run now" in words(page)
    assert "held up" not in words(page)


def test_a_stored_schedule_that_its_job_holds_up_says_so(operator):
    schedule("acme", prepare(notify), every=60)
    job = nap.enqueue(7200)
    run()
    StoredSchedule.objects.update(job_id=job.id)
    form = {"action": "run", "next": f"{LIST}stored-schedules/"}
    page = operator.post(f"{LIST}stored-schedule/?name=acme", form, follow=True)
    assert "Nothing will run now" in words(page)
    assert "held up its job sleeps, and wakes in 2 h" in words(page, "stored")


def test_a_backlog_that_falls_as_its_jobs_begin_to_wait_is_draining(viewer):
    make_worker()
    make_jobs(600, at=ago(hours=1))
    this_minute = timezone.now().replace(second=0, microsecond=0)
    for n in range(3):
        minute = this_minute - timedelta(minutes=n)
        Minute.objects.create(minute=minute, queue="default", started=100, backlog=600 + 100 * n)
    assert Status().problems == []
    assert "clears in 6 min" in words(viewer.get(OVERVIEW), "queues")
    Minute.objects.update(backlog=600)
    assert "not draining" in Status().problems[0].text


@pytest.mark.parametrize("looked_up", [0, 100])
@pytest.mark.parametrize("listeners", [0, 50])
def test_stalled_workflows_are_found_beside_any_number_of_waits(
    db, monkeypatch, looked_up, listeners
):
    monkeypatch.setattr(workflows, "LOOKED_UP_UP_TO", looked_up)
    make_jobs(listeners + 1, "waiting", **WAITS_FOR_EVENT)
    failed = make_job("failed")
    dependents = [make_dependent(failed) for _ in range(3)]
    cancel(dependents[0].id)
    [stalled] = Status().stalled_workflows
    assert (stalled.upstream_id, stalled.held_up.value, stalled.total) == (failed.id, 2, 1)


def test_finding_stalled_workflows_does_not_read_the_jobs_that_wait_for_events(db):
    make_jobs(3000, "waiting", **WAITS_FOR_EVENT)
    make_dependent(make_job("failed"))
    parameters = {"limit": 10, "looked_up": workflows.LOOKED_UP_UP_TO, "known": []}
    with local_settings(enable_nestloop="off"):
        plan = fetch_all(f"EXPLAIN ANALYZE {workflows._STALLED_WORKFLOWS}", parameters)
    # A bitmap's entries include the dead rows that earlier tests have left.
    plan = [line for (line,) in plan if "Bitmap Index Scan" not in line]
    rows_passed_on = re.findall(r"actual .*? rows=(\d+)", str(plan))
    assert max(map(int, rows_passed_on)) < 10
