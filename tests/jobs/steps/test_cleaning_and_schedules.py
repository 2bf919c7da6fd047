from datetime import timedelta

import pytest
from django.db import connection
from django.db.models import F

import jobs
from jobs import control, current_job, prepare, schedule, send_event
from jobs.models import Dependency, Job, Reminder, Step
from jobs.store.connection import BATCH
from jobs.testing import run_jobs
from jobs.worker.leader.cleaner import Cleaner
from tests.jobs import test_schedules, test_stored_schedules
from tests.jobs.claims import run_pass
from tests.jobs.steps.helpers import fail_first, row, run, value
from tests.jobs.steps.tasks import double, listen, play, play_once

DAY, HOUR = timedelta(days=1), timedelta(hours=1)
WAITS = {
    "scheduled": lambda job: job.sleep("nap", DAY),
    "waiting": lambda job: job.wait_for_event("news"),
}


def clean_a_year_later():
    Job.objects.update(finished_at=F("finished_at") - 365 * DAY)
    run_pass(Cleaner)


def test_what_a_job_still_needs_stays_and_then_all_goes_with_it(start):
    def work(job):
        [first] = job.wait_for_jobs("first", [prepare(double, 1)])
        second, _ = job.wait_for_jobs("second", [prepare(double, 2), prepare(listen, 3600)])
        return [first.args, second.return_value]

    result = start(work)
    send_event(result, "never awaited")
    run_jobs()
    clean_a_year_later()
    assert Job.objects.count() == 4
    send_event(Job.objects.get(step_name="news").id, "news")
    run_jobs()
    assert value(result) == [[1], 4]
    for _ in range(2):
        clean_a_year_later()
    assert [model.objects.count() for model in (Job, Step, Reminder, Dependency)] == [0] * 4


def test_a_cancelled_job_keeps_its_children_for_a_retry(start):
    result = start(lambda job: len(job.wait_for_jobs("all", [prepare(double, 1), prepare(listen)])))
    run_jobs()
    jobs.cancel(result)
    Job.objects.exclude(id=result.id).update(finished_at=F("finished_at") - 365 * DAY)
    run_pass(Cleaner)
    assert Job.objects.count() == 3


def test_a_failed_job_that_stalls_a_wait_is_kept_for_its_retry(start, script):
    flaky = script(fail_first())
    chain = lambda: prepare(double, 1).after(prepare(play_once, flaky))  # noqa: E731
    result = start(lambda job: job.wait_for_jobs("all", [chain()])[0].return_value)
    run()
    clean_a_year_later()
    assert jobs.retry(Job.objects.get(state="failed").id)
    run_jobs()
    assert value(result) == 2


def test_steps_whose_job_was_deleted_without_them_are_swept_up(db):
    with connection.cursor() as cursor:
        cursor.execute(f"""
            INSERT INTO jobs_step (job_id, kind, name, started_at)
            SELECT gen_random_uuid(), 'step', 'orphan', now() FROM generate_series(0, {2 * BATCH})
        """)
    kept, gone = listen.enqueue(3600), listen.enqueue(3600)
    run_jobs()
    Job.objects.filter(id=gone.id).delete()
    run_pass(Cleaner)
    for model in (Step, Reminder):
        assert {str(each.job_id) for each in model.objects.all()} == {kept.id}


def wait_as_told():
    WAITS[wait_as_told.state](current_job())


@pytest.mark.parametrize("state", WAITS)
def test_a_job_that_sleeps_or_waits_holds_up_its_recurring_task(db, recurring, state):
    wait_as_told.state = state
    path = jobs.task(every=HOUR)(wait_as_told).module_path
    test_schedules.lead()
    run()
    test_schedules.time_passes(2 * HOUR)
    test_schedules.lead()
    control.run_schedule(path)
    test_schedules.lead()
    assert Job.objects.get(task=path).state == state


@pytest.mark.parametrize("state", WAITS)
def test_it_holds_up_a_stored_schedule_even_if_that_was_replaced(db, script, state):
    schedule("report", prepare(play, script(WAITS[state])), every=HOUR)
    test_stored_schedules.lead()
    [result] = run_jobs()
    schedule("report", prepare(double, 1), every=HOUR)
    test_stored_schedules.lead(2 * HOUR)
    control.run_stored_schedule("report")
    test_stored_schedules.lead()
    assert (row(result).state, Job.objects.count()) == (state, 1)
    jobs.cancel(result)
    test_stored_schedules.lead(HOUR)
    assert [each.return_value for each in run_jobs()] == [2]
