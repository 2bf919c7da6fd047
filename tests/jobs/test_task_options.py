"""`TASK_OPTIONS` gives options to any task, and `retry_on` says which errors are retried."""

from datetime import timedelta

import pytest
from django.core import checks

from jobs import PermanentError, Snooze, prepare, task
from jobs.definition.tasks_api import InvalidTask
from jobs.models import Job
from jobs.testing import run_jobs
from tests.jobs.test_middleware import FailsBefore
from tests.project import tasks

pytestmark = pytest.mark.django_db

ERRORS = {
    "OSError": OSError,
    "subclass": ConnectionError,
    "KeyError": KeyError,
    "permanent": PermanentError,
    "snooze": lambda: Snooze(60),
}


@task(retry_on=(OSError, PermanentError), queue_name="own", priority=5)
def by_class(name):
    raise ERRORS[name]()


@task(retry_on=lambda error: error.args[0] >= 500)
def by_function(status):
    raise ValueError(status)


@task(retry_on=OSError)
async def by_class_async(name):
    raise ERRORS[name]()


def in_an_hour(failures, error):
    return timedelta(hours=1)


def job_after_one_attempt(result):
    run_jobs(raise_errors=False)
    return Job.objects.get(id=result.id)


def messages():
    return [f"{each.id} {each.msg} {each.hint}" for each in checks.run_checks()]


@pytest.mark.parametrize("task", [by_class, by_class_async], ids=["plain", "async"])
@pytest.mark.parametrize(
    ("error", "state"),
    [
        ("OSError", "retryable"),
        ("subclass", "retryable"),
        ("KeyError", "failed"),
        ("permanent", "failed"),
        ("snooze", "scheduled"),
    ],
)
def test_only_the_named_errors_are_retried(task, error, state):
    assert job_after_one_attempt(task.enqueue(error)).state == state


@pytest.mark.parametrize(("status", "state"), [(503, "retryable"), (404, "failed")])
def test_a_function_decides_by_the_error(status, state):
    assert job_after_one_attempt(by_function.enqueue(status)).state == state


def test_a_function_that_raises_costs_the_job_nothing(caplog):
    job = job_after_one_attempt(by_function.enqueue("no number"))
    assert (job.state, job.error_message) == ("retryable", "no number")
    assert "The retry_on function of" in caplog.text


def test_it_is_not_asked_about_an_error_of_the_middleware(use_middleware):
    use_middleware(FailsBefore)
    assert job_after_one_attempt(by_class.enqueue("KeyError")).state == "retryable"


def test_it_is_not_asked_about_a_timeout_or_a_crash(workers):
    timed_out, crashed = tasks.sleep.enqueue(600), tasks.segfault.enqueue()
    options = {"*.sleep": {"timeout": 0.2, "max_attempts": 2}, "*": {"retry_on": "KeyError"}}
    workers.start("--concurrency=2", TASK_OPTIONS=options)
    assert workers.wait_for_state(timed_out, "failed").attempt == 2
    assert workers.wait_for_state(crashed, "failed").attempt == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"retry_on": "OSError"}, "must be exception classes or a function"),
        ({"retry_on": (OSError, int)}, "must be exception classes or a function"),
        ({"retry_on": by_class_async.func}, "must not be an async def"),
        ({"on_failure": tasks.echo}, "must be a function, not a task"),
        ({"on_failure": in_an_hour}, "is called with one argument"),
        ({"expires": timedelta(0)}, "expires"),
    ],
)
def test_a_bad_option_is_refused_where_the_task_is_defined(options, message):
    with pytest.raises(InvalidTask, match=message):
        task(**options)(in_an_hour)


def test_the_setting_reaches_a_task_of_djangos_own_decorator(use_options):
    use_options(TASK_OPTIONS={"tests.project.*": {"queue_name": "theirs", "priority": -3}})
    results = [tasks.echo.enqueue(), prepare(tasks.echo).enqueue()]
    assert [(result.task.queue_name, result.task.priority) for result in results] == [
        ("theirs", -3)
    ] * 2
    assert set(Job.objects.values_list("queue", "priority")) == {("theirs", -3)}


def test_the_setting_beats_the_decorator_a_later_pattern_an_earlier_and_using_all(use_options):
    use_options(
        TASK_OPTIONS={"*": {"queue_name": "first", "priority": 1}, "*.by_class": {"priority": 2}}
    )
    variants = [by_class, by_class.using(priority=9), by_class.using(queue_name="own", priority=5)]
    jobs = [Job.objects.get(id=each.enqueue("OSError").id) for each in variants]
    assert [(job.queue, job.priority) for job in jobs] == [("first", 2), ("first", 9), ("own", 5)]

    use_options()
    assert (by_class.queue_name, by_class.priority) == ("own", 5)


def test_objects_may_be_given_by_their_paths(use_options):
    options = {
        "retry_on": ["KeyError", "json.JSONDecodeError"],
        "backoff": f"{__name__}.in_an_hour",
    }
    use_options(TASK_OPTIONS={"*.by_class": options})
    assert messages() == []
    job = job_after_one_attempt(by_class.enqueue("KeyError"))
    assert job.run_at - job.attempted_at >= timedelta(hours=1)
    assert job_after_one_attempt(by_class.enqueue("OSError")).state == "failed"


def test_none_takes_an_option_of_the_decorator_away(use_options):
    use_options(TASK_OPTIONS={"*.by_class": {"retry_on": None}})
    assert job_after_one_attempt(by_class.enqueue("KeyError")).state == "retryable"


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        (["*"], "E007 TASK_OPTIONS must be a dict"),
        ({"*": 3}, "E007 TASK_OPTIONS['*'] must be like"),
        ({"*": {"max_attemps": 3}}, "cannot set 'max_attemps'. Is it 'max_attempts'?"),
        ({"*": {"cron": "@daily"}}, "cannot set 'cron'. It can set queue_name, priority"),
        ({"*": {"max_attempts": 0}}, "E007 TASK_OPTIONS['*']: max_attempts must be"),
        ({"*": {"priority": 101}}, "priority must be a whole number from -100 to 100"),
        ({"*": {"queue_name": ""}}, "queue_name is refused"),
        ({"*": {"on_failure": "shop.gone"}}, "names 'shop.gone', which cannot be imported"),
        ({"tests.project.tasks.ecko": {}}, "matches no task. Is it 'tests.project.tasks.echo'?"),
        ({"wagtial.*": {}}, "W004 The pattern 'wagtial.*' in TASK_OPTIONS matches no task."),
    ],
)
def test_check_reports_a_bad_setting(use_options, setting, message):
    use_options(TASK_OPTIONS=setting)
    [reported] = messages()
    assert message in reported


def test_a_new_project_routes_a_task_outside_the_tasks_modules(project):
    project.install_queue()
    project.add(
        "settings.py",
        """TASKS["default"]["OPTIONS"] = {
            "TASK_OPTIONS": {"library.indexing.*": {"queue_name": "search", "max_attempts": 1}}
        }""",
    )
    project.add("library/__init__.py", "")
    project.add(
        "library/indexing.py",
        """
        from jobs.definition.tasks_api import task

        @task
        def reindex():
            raise KeyError
        """,
    )
    project.manage("check", "--fail-level=WARNING")
    project.manage("migrate")
    project.shell("from library.indexing import reindex; reindex.enqueue()")
    project.manage("runworker", "--burst", "--queues=search")
    assert project.sql("SELECT queue, state FROM jobs_job") == [("search", "failed")]
