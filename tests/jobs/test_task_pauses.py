"""Pausing one task."""

from collections import Counter
from contextlib import suppress
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.db import transaction

import jobs
from jobs import enqueue_many, prepare
from jobs.models import Job, TaskPause
from jobs.store import task_pauses
from jobs.testing import run_jobs
from jobs.worker.leader.pauses import Pauses
from jobs.worker.leader.scheduler import Scheduler
from tests.jobs.claims import Claimant, run_pass
from tests.project import tasks

pytestmark = pytest.mark.django_db


def states():
    return Counter(Job.objects.values_list("state", flat=True))


def ids(jobs):
    return [job.id for job in jobs]


def manage(*arguments):
    call_command("jobs", *arguments, stdout=(out := StringIO()))
    return out.getvalue()


@pytest.mark.parametrize("given", [tasks.echo, " tests.project.tasks.echo\n"])
def test_a_paused_tasks_jobs_wait_and_then_run_in_their_order(given):
    paused = [tasks.echo.enqueue() for _ in range(3)]
    other = tasks.gated.enqueue()
    jobs.pause(task=given)
    me = Claimant()
    assert ids(me.run(9)) == [other.id]  # even before the leader has acted
    assert run_pass(Pauses) == 3 and run_pass(Pauses) == 0
    assert states() == {"waiting": 3, "completed": 1} and run_jobs() == []
    assert not me.poll().has_jobs_to_resume
    jobs.resume(task=given)
    assert me.poll().has_jobs_to_resume and run_pass(Pauses) == 3
    assert ids(me.run(9)) == ids(paused)


def test_run_jobs_needs_no_leader_to_pause_or_resume():
    result = tasks.echo.enqueue()
    jobs.pause(task=tasks.echo)
    assert run_jobs() == []
    run_pass(Pauses)
    jobs.resume(task=tasks.echo)
    assert ids(run_jobs()) == [result.id]


def test_the_leader_finds_the_jobs_in_every_queue_and_priority_and_behind_a_backlog():
    enqueue_many(prepare(tasks.gated) for _ in range(task_pauses.STRETCH + 5))
    for queue in ("a", "default", "z"):
        for priority in (-100, 0, 100):
            tasks.echo.using(queue_name=queue, priority=priority).enqueue()
    jobs.pause(task=tasks.echo)
    assert run_pass(Pauses) == 9


@jobs.task(limit=tasks.VENDOR)
def also_vendor():
    pass


def test_a_paused_task_takes_no_room_from_those_that_share_its_limit():
    enqueue_many(prepare(also_vendor) for _ in range(6))
    other = tasks.vendor_for_tenant.using(priority=-1).enqueue("a")
    me = Claimant()
    me.finish(me.claim(2))  # The room now belongs to two more jobs of the first task.
    jobs.pause(task=also_vendor)
    assert run_pass(Pauses) == 4
    run_pass(Scheduler)
    assert ids(me.run(9)) == [other.id]
    jobs.resume(task=also_vendor)
    run_pass(Pauses)
    assert len(me.claim(9)) == 2


def test_a_job_that_is_cancelled_and_retried_meanwhile_is_not_lost():
    result = also_vendor.enqueue()
    jobs.pause(task=also_vendor)
    run_pass(Pauses)
    jobs.cancel(result), jobs.resume(task=also_vendor), jobs.retry(result)
    assert ids(Claimant().run(9)) == [result.id]


def test_a_paused_unique_job_still_stands_for_its_duplicates():
    first = tasks.unique.enqueue("a")
    Job.objects.update(run_at="2020-01-01T00:00Z")
    Claimant()
    jobs.pause(task=tasks.unique)
    assert tasks.unique.enqueue("a").id == first.id


def test_a_pause_covers_every_name_of_a_task_even_if_it_was_made_before_the_rename():
    old_name = "tests.project.old_home.renamed"
    tasks.renamed.enqueue()
    Job.objects.update(task=old_name)
    tasks.renamed.enqueue()
    task_pauses.pause(Claimant().db, [old_name], "")
    assert run_pass(Pauses) == 2
    jobs.resume(task=tasks.renamed)
    assert not TaskPause.objects.exists()
    jobs.pause(task=old_name)
    assert TaskPause.objects.get().task == tasks.renamed.module_path and run_pass(Pauses) == 0


def test_a_pause_rolls_back_with_its_transaction():
    with suppress(ZeroDivisionError), transaction.atomic():
        jobs.pause(task=tasks.echo)
        raise ZeroDivisionError
    assert not TaskPause.objects.exists()


@pytest.mark.parametrize("call", [jobs.pause, jobs.resume])
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "needs a queue's name, or task"),
        ({"queue": "default", "task": tasks.echo}, "not both"),
        ({"queue": tasks.echo}, r"write \w+\(task=...\)"),
        ({"task": tasks.echo.func}, "by itself or by its dotted path"),
        ({"task": ""}, "path is like"),
        ({"task": "shop.*"}, "path is like"),
    ],
)
def test_bad_arguments_are_refused(call, arguments, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        call(**arguments)


def test_the_command_pauses_and_resumes_a_task():
    path = tasks.echo.module_path
    assert manage("pause", "--task", path) == f"Paused the task {path}.\n"
    assert TaskPause.objects.get().paused_by == "manage.py"
    assert manage("resume", "--task", path) == f"Resumed the task {path}.\n"
    assert "was not paused" in manage("resume", "--task", path)
    assert "check its spelling" in manage("pause", "--task", "shop.tasks.ecko")
    for wrong in (["pause"], ["resume", "default", "--task", path], ["pause", "--task", "echo"]):
        with pytest.raises(CommandError, match=r"either a QUEUE|path is like"):
            manage(*wrong)


def test_a_real_worker_sets_the_jobs_aside_at_once_and_brings_them_back(workers):
    results = enqueue_many(prepare(tasks.echo) for _ in range(1500))
    jobs.pause(task=tasks.echo)
    workers.start("-v0", SCHEDULER_INTERVAL=600)
    workers.wait_for_state(tasks.unique.enqueue("other"), "completed")
    workers.wait_until(lambda: states()["waiting"] == len(results), timeout=30)
    jobs.resume(task=tasks.echo)
    workers.wait_until(lambda: states() == {"completed": len(results) + 1}, timeout=30)


def test_a_burst_ends_beside_a_paused_task(workers):
    jobs.pause(task=tasks.echo)
    tasks.echo.enqueue(), tasks.unique.enqueue("other")
    workers.burst()
    assert states() == {"waiting": 1, "completed": 1}
