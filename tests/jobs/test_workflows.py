"""`prepare`, `enqueue_many` and `after`."""

from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone

import jobs
from jobs import enqueue_many, prepare
from jobs.conf.options import Options
from jobs.definition.tasks_api import TaskResultDoesNotExist
from jobs.exceptions import UnstorableValue
from jobs.models import Job
from jobs.store.connection import CallerConnection
from jobs.testing import run_jobs
from jobs.worker.leader.cleaner import Cleaner
from jobs.worker.leader.releaser import Releaser
from tests.jobs.test_unique import elsewhere
from tests.project import tasks

pytestmark = pytest.mark.django_db


def state(result):
    return Job.objects.get(id=result.id).state


def clean_all():
    keep_nothing = Options(keep_completed=0, keep_cancelled=0, keep_failed=0)
    list(Cleaner(CallerConnection(), keep_nothing).run())
    list(Releaser(CallerConnection(), keep_nothing).run())


def test_a_batch_is_all_or_none():
    batch = [prepare(tasks.echo, "x" * 500_000) for _ in range(12)]
    bad = prepare(tasks.echo, object())
    with pytest.raises(UnstorableValue):
        enqueue_many([*batch, bad])
    assert not Job.objects.exists()
    assert (len(enqueue_many(batch)), Job.objects.count(), enqueue_many([])) == (12, 12, [])


def test_a_prepared_job_is_enqueued_once_with_its_arguments_as_they_were():
    names = ["a"]
    job = prepare(tasks.echo, names, task="a keyword like any other")
    names.append("b")
    result = job.enqueue()
    assert enqueue_many([job, job]) == [result, result]
    assert result.args == [["a"]]
    assert run_jobs()[0].return_value == [[["a"]], {"task": "a keyword like any other"}]
    with pytest.raises(ValueError, match="too late"):
        job.after(result)


def test_prepared_jobs_can_be_enqueued_again_after_a_rollback():
    last = prepare(tasks.collect).after(prepare(tasks.unique, "a"))
    with transaction.atomic():
        last.enqueue()
        transaction.set_rollback(True)
    last.enqueue()
    assert run_jobs()[-1].return_value == ["a"]


def test_a_diamond_runs_in_order_whatever_the_priorities():
    top = prepare(tasks.unique.using(priority=-9), "top")
    sides = [prepare(tasks.unique, name).after(top) for name in ("left", "right")]
    bottom = prepare(tasks.collect.using(priority=9)).after(*reversed(sides)).enqueue()
    assert state(bottom) == "waiting"
    ran = [result.return_value for result in run_jobs()]
    assert (ran[0], ran[3]) == ("top", ["right", "left"])


def test_a_long_chain_is_no_problem_and_a_cycle_is_refused():
    first = last = prepare(tasks.echo)
    for _ in range(3000):
        last = prepare(tasks.echo).after(last)
    loop = prepare(tasks.echo)
    with pytest.raises(ValueError, match="waits for itself"):
        loop.after(prepare(tasks.echo).after(loop)).enqueue()
    last.enqueue()
    assert Job.objects.get(state="available").id.hex == first.enqueue().id.replace("-", "")


def test_a_job_after_one_that_has_finished_needs_no_pass():
    done, cancelled = tasks.echo.enqueue(), tasks.echo.enqueue()
    jobs.cancel(cancelled.id)
    run_jobs()
    later = tasks.echo.using(run_after=timezone.now() + timedelta(hours=1))
    assert state(prepare(tasks.echo).after(done).enqueue()) == "available"
    assert state(prepare(later).after(done).enqueue()) == "scheduled"
    assert state(prepare(tasks.echo).after(done, cancelled).enqueue()) == "cancelled"
    assert state(prepare(tasks.echo).after(cancelled, always=True).enqueue()) == "available"


def test_a_job_that_no_longer_exists_cannot_be_waited_for():
    gone = tasks.echo.enqueue()
    run_jobs(), clean_all()
    with pytest.raises(TaskResultDoesNotExist, match=gone.id):
        prepare(tasks.echo).after(prepare(tasks.echo), gone).enqueue()
    assert not Job.objects.exists()


def test_a_failure_stalls_the_workflow_and_a_retry_resumes_it():
    flaky = tasks.fail_until.enqueue(4)
    child = prepare(tasks.collect).after(flaky).enqueue()
    hook = prepare(tasks.collect).after(flaky, always=True).enqueue()
    for _ in range(3):
        run_jobs(raise_errors=False)
    assert [state(result) for result in (flaky, child, hook)] == ["failed", "waiting", "completed"]
    assert not jobs.retry(child.id)
    jobs.cancel(child.id)
    assert jobs.retry(child.id)
    assert state(child) == "waiting", "a retry never skips the wait"
    jobs.retry(flaky.id)
    assert run_jobs()[-1].return_value == [4]


def test_always_waits_again_for_a_job_that_is_retried():
    failed, slow = tasks.give_up.enqueue(), tasks.snooze.enqueue(60)
    hook = prepare(tasks.collect).after(failed, slow, always=True).enqueue()
    run_jobs(raise_errors=False)
    jobs.retry(failed.id)
    jobs.cancel(slow.id)
    assert state(hook) == "waiting"


def test_a_cancel_runs_down_the_workflow_as_far_as_an_always():
    first = prepare(tasks.echo)
    second = prepare(tasks.echo).after(first)
    third = prepare(tasks.echo).after(second)
    results = enqueue_many([first, second, third, prepare(tasks.echo).after(third, always=True)])
    jobs.cancel(results[0].id)
    assert [state(result) for result in results] == ["cancelled"] * 3 + ["available"]
    assert results[1].id in Job.objects.get(id=results[2].id).error_message


def test_the_cleaner_keeps_needed_results_and_ends_the_wait_for_a_failed_job():
    done, failed, slow = (
        tasks.unique.enqueue("a"),
        tasks.give_up.enqueue(),
        tasks.snooze.enqueue(60),
    )
    patient = prepare(tasks.collect).after(done, slow).enqueue()
    stalled = prepare(tasks.collect).after(failed).enqueue()
    run_jobs(raise_errors=False), clean_all()
    assert (state(done), state(stalled)) == ("completed", "cancelled")
    jobs.cancel(patient.id), clean_all()
    assert Job.objects.get().state == "scheduled"


@pytest.mark.django_db(transaction=True)
def test_the_cleaner_spares_a_job_that_an_open_transaction_waits_for():
    done = tasks.unique.enqueue("a")
    run_jobs()
    with transaction.atomic():
        prepare(tasks.collect).after(done).enqueue()
        elsewhere(clean_all).result()
    assert run_jobs()[0].return_value == ["a"]


@pytest.mark.django_db(transaction=True)
def test_a_job_whose_upstream_finishes_while_it_is_enqueued_is_released(workers):
    upstream = tasks.gated.enqueue()
    workers.start()
    workers.wait_for_start(upstream)
    with transaction.atomic():
        late = prepare(tasks.collect).after(upstream).enqueue()
        workers.open()
        workers.wait_for_state(upstream, "completed")
    assert workers.wait_for_state(late, "completed").result == '["go"]'


@pytest.mark.django_db(transaction=True)
def test_workers_release_a_wide_fan_out_and_fan_in_without_the_leaders_help(workers):
    for _ in range(2):
        workers.start("--concurrency=20", "--processes=1", "-v0", SCHEDULER_INTERVAL=600)
    workers.wait_for_state(tasks.echo.enqueue(), "completed")
    top = prepare(tasks.echo)
    batch = [prepare(tasks.unique, n).after(top) for n in range(2500)]
    callback = prepare(tasks.collect).after(*batch).enqueue()
    workers.wait_for_state(callback, "completed")
    callback.refresh()
    assert (callback.return_value, callback.attempts) == (list(range(2500)), 1)


def test_the_cleaner_keeps_a_failure_for_the_callback_that_will_ask_about_it():
    failed, slow = tasks.give_up.enqueue(), tasks.snooze.enqueue(60)
    prepare(tasks.collect).after(failed, slow, always=True).enqueue()
    run_jobs(raise_errors=False), clean_all()
    jobs.cancel(slow.id), clean_all()
    assert run_jobs()[0].return_value == [None, None]
