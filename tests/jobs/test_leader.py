"""One leader, and its scheduler, rescuer and cleaner."""

import signal
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

import jobs
from jobs.conf.options import Options
from jobs.models import Attempt, Dependency, Job, Minute, Pass, Submission, Worker
from jobs.store.connection import CallerConnection
from jobs.testing import run_jobs
from jobs.worker.leader.cleaner import Cleaner
from jobs.worker.leader.passes import PASSES
from tests.faults.looking import connections_named
from tests.project import tasks
from tests.support.workers import LEADS

SHORT_LIVED = {"HEARTBEAT_STALE_AFTER": 3, "RESCUER_INTERVAL": 600}


def start_in_order(workers, count, **options):
    started = []
    for number in range(1, count + 1):
        started.append(workers.start(**options))
        workers.wait_until(lambda number=number: Worker.objects.count() == number)
    return started


def test_one_of_three_leads_and_the_lead_passes_on_after_an_exit_or_a_kill(workers):
    first, second, third = start_in_order(workers, 3, NOTIFY=False)
    first.wait_for(LEADS)
    assert LEADS not in second.output + third.output
    first.stop()
    second.wait_for(LEADS)
    assert LEADS not in third.output
    second.kill()
    Worker.objects.filter(pid=second.pid).update(expires_at=timezone.now())
    third.wait_for(LEADS)
    its_passes = Pass.objects.filter(worker__contains=f":{third.pid}:")
    workers.wait_until(lambda: its_passes.count() == len(PASSES))


def test_a_draining_leader_passes_the_lead_on_at_once(workers):
    result = tasks.gated.enqueue()
    first = workers.start(DRAIN_TIMEOUT=600)
    workers.wait_for_start(result)
    second = workers.start()
    first.signal(signal.SIGTERM)
    second.wait_for(LEADS)
    assert first.running


def test_a_dead_workers_job_runs_again_under_its_id_until_the_limit(workers):
    result = tasks.gated.enqueue()
    victim = workers.start(**SHORT_LIVED)
    for attempt in (1, 2):
        assert workers.wait_for_start(result, times=attempt)["attempt"] == attempt
        victim.kill()
        victim = workers.start(**SHORT_LIVED)
    job = workers.wait_for_state(result, "failed")
    assert "abandoned-retry limit" in job.error_message
    assert (job.abandons, job.failures) == (2, 0)
    result.refresh()
    assert len(set(result.worker_ids)) == 2
    workers.wait_until(lambda: Worker.objects.count() == 1)


def test_a_burst_does_not_exit_before_it_has_rescued_and_run_an_abandoned_job(workers):
    result = tasks.gated.enqueue()
    victim = workers.start(env={"PGAPPNAME": "victim"})
    workers.wait_for_start(result)
    victim.kill()
    workers.wait_until(lambda: not connections_named("victim"))  # A heartbeat may be on its way.
    Worker.objects.update(expires_at=timezone.now())
    workers.open()
    workers.burst()
    assert Job.objects.get().state == "completed"


def test_a_running_job_with_no_worker_row_is_rescued(workers):
    result = tasks.echo.enqueue()
    Job.objects.update(
        state="running", claim=1, worker="gone", attempt=1, attempted_at=timezone.now()
    )
    workers.start()
    assert workers.wait_for_state(result, "completed").abandons == 1


def test_a_slow_job_on_a_live_worker_is_never_rescued(workers):
    result = tasks.gated.enqueue()
    workers.start(RESCUER_INTERVAL=0.1)
    workers.wait_for_start(result)
    long_ago = timezone.now() - timedelta(days=30)
    Job.objects.update(started_at=long_ago, attempted_at=long_ago)
    since = timezone.now()
    workers.wait_until(Pass.objects.filter(name="rescuer", ran_at__gt=since).exists)
    workers.open()
    assert workers.wait_for_state(result, "completed").attempt == 1


def test_a_worker_whose_row_is_gone_registers_anew(workers):
    workers.start(HEARTBEAT_INTERVAL=300, HEARTBEAT_STALE_AFTER=600)
    workers.wait_until(Worker.objects.exists)
    Worker.objects.all().delete()
    workers.wait_for_state(tasks.echo.enqueue(), "completed")
    assert Worker.objects.exists()


def test_a_failing_pass_is_recorded_and_holds_up_no_other(workers):
    tasks.echo.enqueue()
    run_jobs()
    with connection.cursor() as cursor:
        cursor.execute("ALTER TABLE jobs_submission RENAME TO elsewhere")
        try:
            workers.start(KEEP_COMPLETED=0, CLEANER_INTERVAL=0.1)
            workers.wait_until(Pass.objects.filter(name="cleaner", failures__gte=2).exists)
            soon = tasks.echo.using(run_after=timezone.now() + timedelta(seconds=0.2)).enqueue()
            workers.wait_for_state(soon, "completed")
            assert "jobs_submission" in Pass.objects.get(name="cleaner").error
        finally:
            cursor.execute("ALTER TABLE elsewhere RENAME TO jobs_submission")
    workers.wait_until(lambda: not Job.objects.exists())


@pytest.mark.django_db
def test_the_cleaner_keeps_each_state_for_its_own_period_and_leaves_no_rows_behind():
    completed, failed = tasks.echo.enqueue(), tasks.give_up.enqueue()
    run_jobs(raise_errors=False)
    jobs.cancel(jobs.prepare(tasks.echo).after(failed).enqueue().id)
    Submission.objects.create(job_id=completed.id)
    unfinished = tasks.echo.enqueue()
    for days in (1, 9):
        Minute.objects.create(queue="default", minute=timezone.now() - timedelta(days=days))

    def states_after(hours):
        Job.objects.exclude(id=unfinished.id).update(
            finished_at=timezone.now() - timedelta(hours=hours)
        )
        list(Cleaner(CallerConnection(), Options(keep_cancelled=2 * 86_400)).run())
        return sorted(Job.objects.values_list("state", flat=True))

    assert states_after(23) == ["available", "cancelled", "completed", "failed"]
    assert states_after(25) == ["available", "cancelled", "failed"]
    assert states_after(49) == ["available", "failed"]
    assert states_after(7 * 24 + 1) == ["available"]
    assert [model.objects.count() for model in (Attempt, Dependency, Submission, Minute)] == [
        0,
        0,
        0,
        1,
    ]
