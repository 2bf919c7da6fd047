"""Sentry's middleware under `run_jobs`, with the real SDK and a transport that keeps the events."""

import json
import logging
import re
from datetime import timedelta

import pytest
import sentry_sdk

import jobs
from jobs import Snooze, current_job, task
from jobs.contrib.sentry._crons import _slug_for
from jobs.models import Job
from jobs.testing import run_jobs
from tests.jobs.monitoring import tasks as own
from tests.jobs.monitoring.sdks import start_sentry
from tests.project import tasks

pytestmark = pytest.mark.django_db

SENTRY = "jobs.contrib.sentry.SentryMiddleware"
OWN = own.__name__
PASSWORD = "".join(reversed("tnemugra-terces"))  # An event quotes the code around each frame.


@pytest.fixture
def start(use_middleware):
    def start(**options):
        sent = []
        # The Django integration would patch Django for the rest of this process's tests.
        start_sentry(sent.append, auto_enabling_integrations=False, **options)
        return sent

    use_middleware(SENTRY)
    with sentry_sdk.isolation_scope():
        yield start
    sentry_sdk.get_client().close()
    sentry_sdk.get_global_scope().set_client(None)


@pytest.fixture
def events(start):
    return start()


def run(times=1):
    for _ in range(times):
        run_jobs(include_scheduled=True, raise_errors=False)


def error_of(event):
    return event["exception"]["values"][-1]


def functions_of(event):
    return [frame["function"] for frame in error_of(event)["stacktrace"]["frames"]]


def test_each_failed_attempt_is_one_event_and_only_the_last_is_final(events):
    job = tasks.fail_until.using(queue_name="mail").enqueue(9)
    run(4)
    same = {"task": "tests.project.tasks.fail_until", "queue": "mail", "job_id": job.id}
    assert [event["tags"] for event in events] == [
        same | {"attempt": "1", "final": "false"},
        same | {"attempt": "2", "final": "false"},
        same | {"attempt": "3", "final": "true"},
    ]
    assert {event["transaction"] for event in events} == {same["task"]}
    assert len({event["contexts"]["trace"]["trace_id"] for event in events}) == 3


@pytest.mark.parametrize("task", [tasks.fail, own.fail_async], ids=["plain", "async"])
def test_an_event_has_the_real_exception_and_only_the_tasks_frames(events, task):
    task.enqueue()
    run()
    [event] = events
    assert (error_of(event)["type"], error_of(event)["value"]) == ("ValueError", "boom")
    assert error_of(event)["mechanism"]["handled"] is False
    assert functions_of(event) == [task.name]
    assert "fingerprint" not in event  # Sentry then groups by the exception and its frames.


def test_a_job_that_completes_or_snoozes_sends_nothing(events):
    tasks.echo.enqueue()
    tasks.snooze.enqueue(60)
    run()
    assert sorted(Job.objects.values_list("state", flat=True)) == ["completed", "scheduled"]
    assert events == []


def test_an_event_holds_no_secret_of_a_step(events):
    own.repeat_a_steps_secret.enqueue()
    run()
    assert events[0]["exception"]["values"][-1]["value"] == "••••••"
    assert "p0t" not in str(events)


def test_an_event_repeats_no_secret_of_a_url_or_of_an_earlier_error(events):
    own.dump.enqueue(f"postgres://app:{PASSWORD}@db/shop")
    run()
    assert error_of(events[0])["value"] == "neither •••••• nor •••••• works"
    assert re.findall(r"secret-\w+", json.dumps(events)) == []


def test_the_queues_own_errors_are_reported_and_grouped_by_task(events):
    tasks.unstorable.enqueue("object")
    Job.objects.filter(id=tasks.echo.enqueue().id).update(task="gone.away")
    run()
    assert [(event["fingerprint"], event["tags"]["final"]) for event in events] == [
        (["UnstorableValue", "tests.project.tasks.unstorable"], "true"),
        (["UnknownTask", "gone.away"], "false"),
    ]


def test_the_error_of_an_outer_middleware_is_reported(events, use_middleware):
    use_middleware(f"{OWN}.Breaks", SENTRY)
    tasks.echo.enqueue()
    run()
    assert [functions_of(event) for event in events] == [["around_attempt"]]


def test_the_projects_filters_see_the_real_exception(start):
    seen = []
    events = start(
        ignore_errors=["PermanentError"],
        before_send=lambda event, hint: seen.append(hint["exc_info"][1]) or event,
    )
    tasks.give_up.enqueue()
    tasks.fail.enqueue("kept")
    run()
    assert [repr(error) for error in seen] == ["ValueError('kept')"]
    assert len(events) == 1


@pytest.mark.parametrize("attach_stacktrace", [False, True])
def test_no_part_of_any_event_holds_a_secret(start, use_middleware, attach_stacktrace):
    events = start(attach_stacktrace=attach_stacktrace)
    use_middleware(SENTRY, f"{OWN}.CarriesAToken")
    own.sign_in.enqueue("ada", PASSWORD)
    run()
    logged, failed = events
    assert re.findall(r"secret-\w+", json.dumps(events)) == []
    assert logged["logentry"]["formatted"] == "<Account ••••••> could not use passphrase=••••••"
    assert error_of(failed)["value"] == "ada was refused at https://example.com/ada/••••••"
    variables = error_of(failed)["stacktrace"]["frames"][0]["vars"]
    assert (variables["user"], variables["account"]) == ("'ada'", "<Account ••••••>")
    assert failed["contexts"]["call"]["account"] == "<Account ••••••>"
    stacks = [each["stacktrace"]["frames"] for each in logged.get("threads", {}).get("values", [])]
    assert [frames[-1]["function"] for frames in stacks] == ["sign_in"] * attach_stacktrace


def test_neither_another_jobs_result_nor_a_lazy_object_spoils_the_event(events):
    jobs.pause("paused")
    own.hold_odd_things.enqueue()
    run()
    [event] = events
    assert "secret-other" not in json.dumps(event)
    assert event["extra"]["results"] == ["TaskResult(...)"]


def test_an_error_that_the_task_has_logged_still_gets_the_attempts_event(start):
    seen = []
    events = start(before_send=lambda event, hint: seen.append(hint["exc_info"][0]) or event)
    own.log_and_raise.enqueue()
    run()
    assert [event["tags"].get("final") for event in events] == [None, "true"]
    assert seen == [ValueError] * 2
    assert Job.objects.count() == 1  # No further job is needed to report it.


def test_a_short_secret_does_not_spoil_the_tags(events):
    own.sign_in.enqueue("ada", "1")
    run()
    assert events[-1]["tags"]["attempt"] == "1"


def test_a_failure_hooks_error_hides_the_secrets_of_the_job_that_failed(events):
    own.with_a_broken_hook.enqueue(PASSWORD)
    run()
    assert error_of(events[1])["value"] == "cannot clean up after ['••••••']"
    assert PASSWORD not in json.dumps(events)


def test_a_job_leaves_nothing_in_the_scope_of_the_code_that_ran_it(events):
    own.sign_in.enqueue("ada", PASSWORD)
    run()
    logging.getLogger("django_tasks").error("A task of another backend has failed.")
    assert events[-1]["logger"] == "django_tasks"
    assert "calling" not in json.dumps(events[-1].get("breadcrumbs"))
    assert not events[-1].get("tags")


def test_jobs_run_as_usual_if_the_sdk_is_not_started_or_its_transport_raises(start):
    def broken(event):
        raise OSError("no network")

    first = tasks.fail.enqueue()
    run()
    start_sentry(broken, auto_enabling_integrations=False)
    second = tasks.give_up.enqueue()
    run_jobs(raise_errors=False)
    assert Job.objects.get(id=first.id).error_message == "boom"
    assert Job.objects.get(id=second.id).error_message == "no such address"


@pytest.fixture
def check_ins(events, use_middleware):
    use_middleware(f"{OWN}.WithMonitors")
    return lambda: [event for event in events if event.get("type") == "check_in"]


@pytest.mark.parametrize(
    ("options", "schedule", "rest"),
    [
        (
            {"cron": "@daily", "cron_timezone": "Europe/Berlin", "timeout": 90},
            {"type": "crontab", "value": "0 0 * * *"},
            {"timezone": "Europe/Berlin", "max_runtime": 2},
        ),
        (
            {"cron": "15 30 2 * * *"},
            {"type": "crontab", "value": "30 2 * * *"},
            {"timezone": "UTC", "max_runtime": 28 * 24 * 60},
        ),
        (
            {"every": timedelta(seconds=90), "timeout": 1},
            {"type": "interval", "value": 2, "unit": "minute"},
            {"max_runtime": 1},
        ),
    ],
)
def test_a_recurring_task_checks_in_with_its_schedule(
    check_ins, recurring, options, schedule, rest
):
    recurring(**options).enqueue()
    run()
    began, ended = check_ins()
    assert (began["status"], ended["status"]) == ("in_progress", "ok")
    assert began["check_in_id"] == ended["check_in_id"]
    assert began["monitor_slug"] == "tests-project-tasks-do_as_told"
    assert began["monitor_config"] == {"schedule": schedule, **rest}


def test_a_snooze_goes_on_with_its_check_in_and_a_retry_begins_another(check_ins, recurring):
    tasks.ERRORS_TO_RAISE[:] = [Snooze(60), ValueError()]
    recurring(every=3600).enqueue()
    run(3)
    statuses = [each["status"] for each in check_ins()]
    assert statuses == ["in_progress", "in_progress", "error", "in_progress", "ok"]
    ids = [each["check_in_id"] for each in check_ins()]
    assert ids[0] == ids[1] == ids[2] != ids[3] == ids[4]


def sleep_for_a_day():
    current_job().sleep("nap", 86_400)


def test_a_sleep_ends_its_check_in_and_is_no_error(check_ins, events, recurring):
    task(every=3600)(sleep_for_a_day).enqueue()
    run_jobs()
    assert [each["status"] for each in check_ins()] == ["in_progress", "ok"]
    assert not any("exception" in event for event in events)


@pytest.mark.parametrize(
    ("options", "args"),
    [
        ({}, []),
        ({"every": 3600}, ["by hand"]),
        ({"every": 59}, []),
        ({"cron": "*/5 * * * * *"}, []),
    ],
)
def test_other_jobs_do_not_check_in(check_ins, recurring, options, args):
    recurring(**options).enqueue(*args)
    assert [result.status for result in run_jobs()] == ["SUCCESSFUL"]
    assert check_ins() == []


def test_nothing_checks_in_unless_it_is_asked_for(events, recurring):
    recurring(every=3600).enqueue()
    assert [result.status for result in run_jobs()] == ["SUCCESSFUL"]
    assert events == []


def test_paths_that_do_not_fit_a_slug_get_different_ones_that_do():
    paths = [f"{app}.{'long.' * 12}nightly" for app in "ab"] + ["shop.日次", "shop.月次"]
    slugs = set(map(_slug_for, paths))
    assert len(slugs) == 4
    assert all(len(slug) <= 50 and slug.isascii() for slug in slugs)
