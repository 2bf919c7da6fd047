"""Every way of enqueueing takes the one pipeline, and a job's columns are declared once."""

from datetime import UTC, datetime, timedelta

import pytest
from asgiref.sync import async_to_sync

import jobs
from jobs.backend import PostgresBackend
from jobs.conf.options import Options
from jobs.definition import registry
from jobs.enqueuing.callers import enqueue_for_caller
from jobs.enqueuing.new_job import NewJob
from jobs.enqueuing.rows import build_rows
from jobs.models import Job
from jobs.store import inserting
from jobs.store.connection import CallerConnection
from jobs.store.rows import JobRow
from jobs.worker.leader.recurring import Recurring

pytestmark = pytest.mark.django_db

WAYS = {
    "enqueue": lambda task: task.enqueue(),
    "aenqueue": lambda task: async_to_sync(task.aenqueue)(),
    "a prepared job": lambda task: jobs.prepare(task).enqueue(),
    "over HTTP": lambda task: enqueue_for_caller(task, [], {}, "a caller"),
    "a tick": lambda task: list(Recurring(CallerConnection(), Options()).run()),
}


def hourly():
    pass


@pytest.fixture
def task(monkeypatch):
    monkeypatch.setattr(registry, "_tasks", {})
    monkeypatch.setattr(registry, "_options", {})
    return jobs.task(every=timedelta(hours=1))(hourly)


@pytest.mark.parametrize("way", WAYS)
def test_the_pipelines_check_can_refuse_every_way_of_enqueueing(way, task, monkeypatch):
    def refuse(backend, task):
        raise PermissionError

    with monkeypatch.context() as patch:
        patch.setattr(PostgresBackend, "validate_task", refuse)
        with pytest.raises(PermissionError):
            WAYS[way](task)
    assert not Job.objects.exists()
    WAYS[way](task)
    assert Job.objects.count() == 1


@pytest.mark.parametrize("others", [0, 1])
def test_any_column_of_the_model_can_be_set_at_enqueue_with_no_sql_of_its_own(task, others):
    """No enqueue sets these three today. They stand for a text, a number and a time to come."""
    when = datetime(2030, 1, 2, 3, 4, 5, tzinfo=UTC)
    first, *rest = build_rows(
        CallerConnection(), [NewJob(task, "[[],{}]") for _ in range(1 + others)]
    )
    first |= {"worker": "it's 100%", "failures": 3, "started_at": when.timestamp()}
    inserting.insert(CallerConnection(), [first, *rest])
    stored = Job.objects.order_by("-failures").values_list("worker", "failures", "started_at")
    assert list(stored) == [("it's 100%", 3, when)] + [(None, 0, None)] * others


def test_every_field_that_a_worker_reads_is_a_column_of_the_model():
    assert set(JobRow._fields) <= {field.column for field in Job._meta.fields}


def test_an_enqueue_does_not_import_the_projects_other_backends(task, settings):
    settings.TASKS = settings.TASKS | {"other": {"BACKEND": "not.installed.Backend"}}
    results = [task.enqueue(), jobs.prepare(task).enqueue()]
    assert [task.get_result(result.id) for result in results] == results
