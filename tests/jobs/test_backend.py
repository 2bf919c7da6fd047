"""Django's Tasks API on this backend."""

import pickle
import subprocess
import sys
import uuid
from datetime import datetime, timedelta

import django
import pytest
from asgiref.sync import async_to_sync
from django.db import transaction
from django.utils import timezone

import jobs
from jobs.backend import PostgresBackend
from jobs.definition.tasks_api import (
    InvalidTask,
    Task,
    TaskResultDoesNotExist,
    task_backends,
    task_enqueued,
    task_finished,
    task_started,
)
from jobs.models import Job
from jobs.testing import run_jobs
from tests.project import tasks

pytestmark = pytest.mark.django_db

PACKAGE = "django.tasks" if django.VERSION >= (6, 0) else "django_tasks"


@pytest.fixture
def signals():
    heard = []

    def receiver(signal, sender, task_result, **kwargs):
        assert sender is PostgresBackend
        heard.append((names[signal], task_result.status, len(task_result.errors)))

    names = {task_enqueued: "enqueued", task_started: "started", task_finished: "finished"}
    for signal in names:
        signal.connect(receiver)
    yield heard
    for signal in names:
        signal.disconnect(receiver)


def test_a_job_is_a_row_with_a_time_ordered_id():
    first, second = tasks.echo.enqueue(1), tasks.echo.using(queue_name="mail").enqueue()
    assert uuid.UUID(first.id).version == 7
    assert first.id < second.id
    assert list(Job.objects.order_by("id").values_list("task", "queue", "state")) == [
        ("tests.project.tasks.echo", "default", "available"),
        ("tests.project.tasks.echo", "mail", "available"),
    ]


def test_a_job_exists_only_if_the_callers_transaction_commits():
    with pytest.raises(ZeroDivisionError), transaction.atomic():
        result = tasks.echo.enqueue()
        raise ZeroDivisionError
    with pytest.raises(TaskResultDoesNotExist):
        result.refresh()


def test_a_plain_enqueue_is_one_statement(django_assert_num_queries):
    with django_assert_num_queries(2):
        tasks.echo.enqueue()
        jobs.enqueue_many(jobs.prepare(tasks.echo, n) for n in range(100))


def test_a_result_read_back_equals_the_one_that_enqueue_gave():
    later = (timezone.now() + timedelta(hours=1)).replace(microsecond=123456)
    result = tasks.echo.using(priority=7, queue_name="mail", run_after=later).enqueue((1, 2), a=3)
    assert tasks.echo.get_result(result.id) == result
    assert (result.args, result.kwargs, result.status) == ([[1, 2]], {"a": 3}, "READY")
    assert Job.objects.get().state == "scheduled"


def test_a_time_that_has_passed_is_due_now_and_jumps_no_queue():
    first = tasks.echo.enqueue()
    late = tasks.echo.using(run_after=timezone.now() - timedelta(days=1)).enqueue()
    assert [result.id for result in run_jobs()] == [first.id, late.id]


def test_without_time_zones_times_are_naive(settings):
    settings.USE_TZ = False
    later = datetime(2999, 1, 1, 12)  # noqa: DTZ001
    result = tasks.echo.get_result(tasks.echo.using(run_after=later).enqueue().id)
    assert (result.task.run_after, result.enqueued_at.tzinfo) == (later, None)


def test_the_async_calls_work():
    result = async_to_sync(tasks.echo_async.aenqueue)("x")
    run_jobs()
    async_to_sync(result.arefresh)()
    assert result.return_value == "x"
    assert async_to_sync(tasks.echo_async.aget_result)(result.id) == result


@pytest.mark.parametrize("id", ["", "nonsense", "\0", 7, None, str(uuid.UUID(int=7))])
def test_an_unknown_id_does_not_exist(id):
    with pytest.raises(TaskResultDoesNotExist):
        tasks.echo.get_result(id)
    if isinstance(id, str):
        assert (jobs.cancel(id), jobs.retry(id)) == (False, False)


def test_an_id_may_be_written_as_people_paste_it():
    result = tasks.echo.enqueue()
    for id in (f" {result.id.upper()}\n", uuid.UUID(result.id), result.id.replace("-", "")):
        assert tasks.echo.get_result(id).id == result.id


def test_a_job_whose_task_is_gone_can_still_be_read():
    result = tasks.echo.enqueue(1)
    Job.objects.update(task="removed.app.task")
    found = task_backends["default"].get_result(result.id)
    assert (found.task.module_path, found.args) == ("removed.app.task", [1])


def test_finished_fires_for_a_final_outcome_only(signals):
    tasks.fail_until.enqueue(2)
    run_jobs(raise_errors=False)
    assert signals == [("enqueued", "READY", 0), ("started", "RUNNING", 0)]
    run_jobs()
    assert signals[2:] == [("started", "RUNNING", 1), ("finished", "SUCCESSFUL", 1)]
    tasks.give_up.enqueue()
    run_jobs(raise_errors=False)
    assert signals[-1] == ("finished", "FAILED", 1)


def test_a_receiver_that_raises_does_not_cost_the_outcome():
    def broken(**kwargs):
        raise RuntimeError

    task_finished.connect(broken)
    tasks.echo.enqueue()
    assert [result.status for result in run_jobs()] == ["SUCCESSFUL"]
    task_finished.disconnect(broken)


@pytest.mark.parametrize("name", ["", "a\0b", "two\nlines", "q" * 201])
def test_a_bad_queue_name_is_refused(name):
    with pytest.raises(InvalidTask, match="queue's name"):
        tasks.echo.using(queue_name=name)
    with pytest.raises(ValueError, match="queue's name"):
        jobs.pause(name)


def test_our_tasks_are_djangos_and_run_under_its_other_backends(settings):
    assert type(tasks.unique) is Task
    settings.TASKS = {"default": {"BACKEND": f"{PACKAGE}.backends.immediate.ImmediateBackend"}}
    assert tasks.unique.enqueue("a").return_value == "a"
    first = jobs.prepare(tasks.unique, "b")
    assert jobs.prepare(tasks.collect).after(first).enqueue().status == "SUCCESSFUL"
    assert first.enqueue().return_value == "b"
    settings.TASKS = {"default": {"BACKEND": f"{PACKAGE}.backends.dummy.DummyBackend"}}
    assert tasks.unique.enqueue("a").status == "READY"
    assert not Job.objects.exists()


def test_current_job_is_harmless_outside_a_job():
    job = jobs.current_job()
    job.set_progress(1, 2, "half")
    assert (job.id, job.attempt, job.upstream, job.stop_requested) == (None, 1, [], False)


def test_snooze_survives_pickling_and_refuses_nonsense():
    assert pickle.loads(pickle.dumps(jobs.Snooze(timedelta(minutes=1))))._seconds == 60
    with pytest.raises(ValueError, match="timedelta"):
        jobs.Snooze("soon")


def test_the_package_imports_before_django_is_set_up():
    program = "from jobs import *; print(task.__name__)"
    done = subprocess.run([sys.executable, "-c", program], env={}, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("task\n", "")
