"""Both kinds of middleware in real workers, whose SDKs write to the ledger."""

import signal
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

import jobs
from jobs.models import Job, Worker
from tests.jobs.monitoring import tasks as own
from tests.jobs.monitoring.test_otel import OTEL, provider, spans  # noqa: F401
from tests.jobs.monitoring.test_sentry import SENTRY, error_of, functions_of
from tests.project import tasks

ENV = {"DJANGO_SETTINGS_MODULE": "tests.jobs.monitoring.settings"}
HOURLY = "tests.jobs.monitoring.hourly"
WITH_SENTRY = {"env": ENV, "MIDDLEWARE": [SENTRY]}


def sent(workers):
    return [entry["sent"] for entry in workers.notes("sentry")]


def summary(event):
    if "exception" not in event:
        return event["logentry"]["message"]
    tags = event["tags"]
    return error_of(event)["type"], tags["job_id"], tags["attempt"], tags["final"]


def test_events_are_flushed_before_a_runner_exits_and_no_log_line_repeats_them(workers):
    job = tasks.fail_until.enqueue(9)
    middleware = [f"{own.__name__}.FlushesSlowly", SENTRY]
    workers.burst(env=ENV | {"TEST_WAITS_FOR_FLUSH": "1"}, MIDDLEWARE=middleware)
    assert list(map(summary, sent(workers))) == [
        ("ValueError", job.id, "1", "false"),
        ("ValueError", job.id, "2", "false"),
        ("ValueError", job.id, "3", "true"),
    ]


def test_the_supervisors_line_repeats_no_event_even_if_the_checks_are_skipped(workers):
    job = tasks.give_up.enqueue()
    worker = workers.burst("--skip-checks", **WITH_SENTRY)
    assert f"ERROR job={job.id}" in worker.output
    assert list(map(summary, sent(workers))) == [("PermanentError", job.id, "1", "true")]


def test_jobs_that_share_threads_and_a_loop_do_not_share_a_scope(workers):
    for number in range(12):
        [own.mark_and_fail, own.mark_and_fail_async][number % 2].enqueue(f"n{number}")
    workers.burst("--concurrency=4", "--processes=1", **WITH_SENTRY)
    events = sent(workers)
    assert len(events) == 12
    for event in events:
        name, crumbs = error_of(event)["value"], event["breadcrumbs"]["values"]
        assert [tag for tag in event["tags"] if tag.startswith("mark_")] == [f"mark_{name}"]
        assert (event["user"], event["tags"]["region"]) == ({"id": name}, "north")
        assert [each["message"] for each in crumbs if each.get("category") == "mark"] == [name]
        assert "from start-up" not in str(crumbs)
        assert functions_of(event) == [event["transaction"].rpartition(".")[2]]


def test_a_timeout_is_one_event_that_shows_where_the_task_was_stuck(workers):
    plain, coroutine = tasks.overrun.enqueue("sleep"), tasks.overrun_async.enqueue()
    killed = tasks.overrun.enqueue("c")
    workers.burst("--concurrency=3", **WITH_SENTRY)
    events = {event["tags"]["job_id"]: event for event in sent(workers)}
    assert sorted(map(summary, sent(workers))) == [
        ("TimedOut", job.id, "1", "true") for job in (plain, coroutine, killed)
    ]
    assert functions_of(events[plain.id]) == ["overrun"]
    assert functions_of(events[coroutine.id])[0] == "overrun_async"
    for job in (plain, killed):
        assert events[job.id]["fingerprint"] == ["TimedOut", "tests.project.tasks.overrun"]
        assert error_of(events[job.id])["value"] == "The job was stopped after its timeout of 2 s."


def test_a_job_that_crashes_twice_is_one_event_for_each_crash(workers):
    job = tasks.segfault.using(queue_name="mail").enqueue()
    workers.burst(**WITH_SENTRY)
    # The first crash is followed by a retry, so only the supervisor's log can tell of it.
    logged, given_up = sorted(sent(workers), key=lambda event: "exception" in event)
    assert summary(logged).startswith("Runner")
    assert summary(given_up) == ("Abandoned", job.id, "2", "true")
    assert "Segmentation fault" in error_of(given_up)["value"]
    assert given_up["transaction"] == given_up["tags"]["task"] == "tests.project.tasks.segfault"
    assert given_up["tags"]["queue"] == "mail"


def test_a_failure_hook_that_crashes_is_reported_too(workers):
    own.with_a_hook_that_crashes.enqueue()
    workers.burst(**WITH_SENTRY, MAX_AUTO_RETRIES=0)
    assert [(error_of(event)["type"], event["tags"]["task"]) for event in sent(workers)] == [
        ("ValueError", own.with_a_hook_that_crashes.module_path),
        ("Abandoned", "jobs.tasks.on_failure"),
    ]


def test_the_job_of_a_dead_worker_is_reported_and_its_check_in_is_ended(workers):
    middleware = f"{own.__name__}.WithMonitors"
    options = {"env": ENV, "MIDDLEWARE": [middleware], "MAX_AUTO_RETRIES": 0}
    options["settings"] = {"INSTALLED_APPS": [*settings.INSTALLED_APPS, HOURLY]}
    doomed = workers.start(**options)
    [start] = workers.wait_until(lambda: workers.notes("start"))
    doomed.kill()
    Worker.objects.update(heartbeat_at=timezone.now() - timedelta(hours=1))
    rescuer = workers.start(**options, HEARTBEAT_STALE_AFTER=4, RESCUER_INTERVAL=0.2)
    workers.wait_until(Job.objects.filter(state="completed").exists)
    assert rescuer.stop() == 0
    began, event, ended = sent(workers)
    assert summary(event) == ("Abandoned", start["job"], "1", "true")
    assert "went stale" in error_of(event)["value"]
    assert (began["status"], ended["status"]) == ("in_progress", "error")
    assert began["check_in_id"] == ended["check_in_id"]


def test_a_cancel_and_a_shutdown_send_nothing(workers):
    cancelled, cut_off = tasks.gated.enqueue(), tasks.gated.enqueue()
    worker = workers.start("--concurrency=2", DRAIN_TIMEOUT=0.1, **WITH_SENTRY)
    for job in (cancelled, cut_off):
        workers.wait_for_start(job)
    jobs.cancel(cancelled)
    workers.wait_for_state(cancelled, "cancelled")
    worker.signal(signal.SIGTERM)
    assert worker.wait() == 0
    assert "outcome=interrupted" in worker.output
    assert sent(workers) == []


def test_spans_join_the_enqueuers_trace_and_are_flushed_before_a_runner_exits(workers, spans):  # noqa: F811
    for _ in range(4):
        own.with_inner_span_async.enqueue()
    timed_out = tasks.overrun_async.enqueue()
    workers.burst("--concurrency=3", "--processes=1", env=ENV, MIDDLEWARE=[OTEL])
    by_parent = {span["parent"]: span for span in workers.notes("span")}
    assert len(by_parent) == 9
    for send in spans("send default"):
        process = by_parent[send.context.span_id]
        assert (process["name"], process["trace"]) == ("process default", send.context.trace_id)
        if send.attributes["messaging.message.id"] == timed_out.id:
            assert process["attributes"]["error.type"] == "jobs.exceptions.TimedOut"
        else:
            assert by_parent[process["id"]]["name"] == "inner"
