import html
import re
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from jobs import cancel, control, pause
from jobs.models import Job, Minute, Pass, Schedule
from jobs.reports import problems, queues
from jobs.reports.formatting import format_duration
from jobs.reports.status import Status
from tests.jobs.admin.conftest import LIST, OVERVIEW, count_queries, page_of, submit_form, words
from tests.jobs.admin.rows import ago, make_dependent, make_job, make_jobs, make_worker
from tests.project import tasks

pytestmark = pytest.mark.django_db


def problem_texts():
    return [problem.text for problem in Status().problems]


def make_pass(name, **fields):
    row = {"worker": "host:1:a", "ran_at": ago(seconds=1), "next_at": ago(minutes=-5)}
    row |= {"handled": 0, "error": "", "failures": 0}
    return Pass.objects.create(name=name, **row | fields)


def make_minutes(count, **counts):
    now = timezone.now().replace(second=0, microsecond=0)
    Minute.objects.bulk_create(
        Minute(minute=now - timedelta(minutes=n), queue="default", **counts) for n in range(count)
    )


def test_a_served_queue_has_no_problem(viewer):
    make_worker()
    make_job()
    assert "All is well: 1 worker is running" in words(viewer.get(OVERVIEW), "health")
    assert "Open the overview" not in words(viewer.get("/admin/"))


def test_a_missing_worker_shows_on_the_overview_and_the_front_page(viewer):
    for url in (OVERVIEW, "/admin/"):
        assert "No worker is running" in words(viewer.get(url))


def test_the_front_page_opens_when_the_queue_cannot_be_read(transactional_db, viewer):
    with connection.cursor() as cursor:
        cursor.execute("ALTER TABLE jobs_worker RENAME TO away")
        try:
            assert "The queue cannot be read" in words(viewer.get("/admin/"))
        finally:
            cursor.execute("ALTER TABLE away RENAME TO jobs_worker")


def test_a_queue_that_no_worker_takes_is_named_with_its_oldest_wait(viewer):
    make_worker(queues=["default"])
    make_jobs(199, queue="emails", priority=10)
    make_job(queue="emails", priority=-5, at=ago(hours=1, seconds=5))
    for url in (OVERVIEW, "/admin/"):
        assert (
            "No worker is taking jobs from the emails queue. "
            "200 jobs are due, and the oldest has waited 1 h."
        ) in words(viewer.get(url))


def test_stale_and_stopping_workers_neither_serve_nor_lead():
    make_worker("gone", 7, silent_for=600)
    make_worker("leaving", stopping=True)
    make_job(at=ago(hours=2))
    assert problem_texts() == [
        "Every worker is shutting down, so there is no leader. "
        "Jobs, retries and schedules are on hold until another worker starts.",
        "No worker is taking jobs from the default queue. 1 job is due, and has waited 2 h.",
        "Worker gone:7 is stale and may have died: no heartbeat for 10 min.",
    ]


def test_the_oldest_live_worker_leads():
    make_worker("young", started_at=ago(hours=1))
    make_worker("old", started_at=ago(hours=2))
    make_worker("oldest", started_at=ago(hours=3), silent_for=600)
    assert Status().leader.row.host == "old"


def test_a_paused_queue_is_a_problem_only_with_a_backlog(viewer):
    make_worker()
    control.pause_as("emails", "night shift")
    assert problem_texts() == []
    make_job(queue="emails", at=ago(hours=3))
    assert problem_texts() == ["The emails queue is paused. 1 job is due, and has waited 3 h."]
    assert Status().healthy
    assert "paused by night shift" in words(viewer.get(OVERVIEW), "queues")


def test_a_pass_that_keeps_failing_or_hangs_is_a_problem(viewer):
    make_worker()
    make_pass("cleaner", failures=3, error="no route to postgres://app:hunter22@db/app")
    make_pass("rescuer", failures=1, error="a hiccup")
    make_pass("sampler", ran_at=ago(hours=1), next_at=ago(minutes=59))
    make_pass("scheduler", handled=1200)
    assert problem_texts() == [
        "Maintenance is failing: the cleaner pass failed 3 times in a row.",
        "Maintenance seems stuck: the sampler pass last ran 1 h ago.",
    ]
    text = words(viewer.get(OVERVIEW), "maintenance")
    assert "postgres://app:••••••@db/app" in text
    assert "1,200 handled in 5 min" in text


def test_an_old_transaction_is_named(cluster, monkeypatch):
    make_worker()
    monkeypatch.setattr(problems, "OLD_TRANSACTION_SECONDS", 0)
    with cluster.connect(connection.settings_dict["NAME"]) as other:
        other.execute("SET application_name = 'pg_dump'")
        other.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        [text] = problem_texts()
        assert f"pid {other.info.backend_pid}, pg_dump" in text
        assert "blocks vacuum" in text


def test_a_workflow_is_stalled_only_while_a_job_waits_for_a_failed_one(viewer):
    make_worker()
    failed = make_job("failed")
    make_dependent(make_job("retryable"))
    make_dependent(failed, always=True)
    assert problem_texts() == []
    waiting = [make_dependent(failed), make_dependent(failed)]
    assert problem_texts() == ["A workflow is stalled: 1 job has failed, and holds up 2 more."]
    assert f"{failed.id} 2 jobs" in words(viewer.get(OVERVIEW), "stalled")
    for job in waiting:
        cancel(job.id)
    assert problem_texts() == []


def test_what_waits_for_a_failed_job_can_be_cancelled_from_the_overview(operator):
    stalled = make_dependent(make_job("failed"))
    make_dependent(make_job("retryable"))
    url = html.unescape(re.search(r'formaction="(.*?)"', operator.get(OVERVIEW).text)[1])
    submit_form(operator, operator.post(url, {"action": "cancel-all"}))
    assert Job.objects.get(state="cancelled").id == stalled.id


def test_jobs_held_by_a_limit_are_a_backlog_that_does_not_fail_the_check():
    make_worker(queues=["other"])
    make_jobs(5, "waiting", limit_key="k", at=ago(hours=2))
    make_dependent(make_job("scheduled"), limit_key="k", at=ago(hours=9))
    assert problem_texts() == [
        "No worker is taking jobs from the default queue. "
        "5 jobs are due, and the oldest has waited 2 h."
    ]
    assert Status().healthy
    assert "every due job has a worker" not in Status().healthy_summary


def fault(stops, **more):
    cause = "no route to postgres://app:hunter22@db/app"
    fields = {"action": "do it", "cause": cause, "stops": stops, "is_timeout": False}
    return fields | {"maintenance_pass": None, "other_jobs": 0} | more


@pytest.mark.parametrize(
    ("stops", "is_healthy"),
    [("worker", False), ("jobs", False), ("leading", False), ("nothing", True)],
)
def test_a_workers_fault_is_named_and_is_critical_if_it_holds_up_jobs(viewer, stops, is_healthy):
    make_worker(faults=[fault(stops)])
    text = "Worker host:1 cannot do it. no route to postgres://app:••••••@db/app"
    assert (problem_texts(), Status().healthy) == ([text], is_healthy)
    assert text in words(viewer.get(OVERVIEW))
    assert (text in words(viewer.get("/admin/"))) != is_healthy
    assert ("cannot work" in words(viewer.get(OVERVIEW), "workers")) == (stops == "worker")


def test_a_worker_that_has_stepped_down_leads_only_if_no_other_is_able():
    make_worker("old", started_at=ago(hours=2), stepped_down=True, faults=[fault("leading")])
    assert (Status().leader.row.host, Status().healthy) == ("old", False)
    make_worker("young")
    assert (Status().leader.row.host, Status().healthy) == ("young", True)


def test_a_stale_workers_faults_are_not_believed():
    make_worker()
    make_worker("gone", silent_for=600, faults=[fault("worker")])
    assert Status().healthy


def test_each_count_links_to_just_those_jobs(viewer):
    states = Job._meta.get_field("state").choices
    for count, (state, _) in enumerate(states, 1):
        make_jobs(count, state, queue="a&b")
        make_job(state, queue="other")
    response = viewer.get(OVERVIEW)
    for count, (state, _) in enumerate(states, 1):
        assert f'?queue=a%26b&amp;state={state}">{count}</a>' in response.text
        assert viewer.get(f"{LIST}?queue=a%26b&state={state}").context_data["count"].value == count


def test_large_counts_are_estimates_and_say_so(viewer, monkeypatch):
    monkeypatch.setattr(queues, "EXACT_UP_TO", 100)
    monkeypatch.setattr(queues, "COMPLETED_EXACT_UP_TO", 100)
    monkeypatch.setattr(queues, "sample_percent", lambda: 50)
    make_jobs(3000, "completed")
    make_jobs(3000, "available")
    make_jobs(7, "failed")
    counts = Status().queues[0].counts
    for state in ("completed", "available"):
        assert not counts[state].exact
        assert 1500 < counts[state].value < 4500
    assert (counts["failed"].value, counts["failed"].exact) == (7, True)
    assert "≈ marks an estimate" in words(viewer.get(OVERVIEW), "queues")


def test_a_backlog_drains_only_while_jobs_finish_faster_than_they_arrive(viewer):
    make_worker()
    make_jobs(600, at=ago(hours=1))
    assert problem_texts() == [
        "The default queue is not draining: jobs arrive at least as fast as they finish. "
        "600 jobs are due, and the oldest has waited 1 h."
    ]
    make_minutes(2, completed=100)  # 100 to 200 a minute, as the present minute is young or old
    assert 150 < Status().queues[0].drains_in < 400
    assert "clears in" in words(viewer.get(OVERVIEW), "queues")
    make_jobs(500)
    assert Status().queues[0].drains_in is None


def test_charts_cover_an_hour_a_day_and_a_week_without_any_job(viewer):
    make_minutes(30, completed=10, failed=1, retried=2, started=10, waited=50, backlog=4)
    Minute.objects.create(minute=Minute.objects.latest("minute").minute, queue="other", backlog=3)
    Minute.objects.create(minute=ago(hours=5), queue="default", completed=1000)
    Minute.objects.create(minute=ago(days=5), queue="default", completed=20_000)
    for period, completed in [("hour", "300"), ("day", "1,300"), ("week", "21,300"), ("?", "300")]:
        text = words(viewer.get(OVERVIEW, {"range": period}), "charts")
        assert f"Completed {completed} in total" in text
        assert "Failed 30 for good, 60 retried" in text
        assert "Backlog 7 at its highest" in text
        assert "Waiting time 5 s on average" in text


def test_failures_are_grouped_by_state_task_exception_and_line(viewer):
    make_jobs(3, "failed", at=ago(hours=5))
    make_job("failed", at=ago(hours=1), traceback="ValueError: the sample")
    make_jobs(2, "failed", error_place="shop.tasks:99")
    make_job("failed", error_type="builtins.KeyError")
    make_job("failed", task="gone.task", error_type=None, error_place=None, error_message=None)
    make_jobs(5, "retryable")
    assert [(group.state, group.count) for group in Status().failures] == [
        *[("failed", count) for count in (4, 2, 1, 1)],
        ("retryable", 5),
    ]
    response = viewer.get(OVERVIEW)
    assert "8 failed, 5 still retrying" in words(response, "health")
    text = words(response, "failures")
    assert "first seen 5 h ago, last seen 1 h ago Sample traceback ValueError: the sample" in text
    for items in response.context["failures"].values():
        for item in items:
            count = viewer.get(f"{LIST}?{item['query']}").context_data["count"]
            assert count.value == item["group"].count


def test_workers_show_their_slots_and_running_jobs(operator):
    worker = make_worker("web-1", 41234, queues=["a", "b"], processes=2)
    progress = '{"done":3,"total":8,"message":"resizing"}'
    make_job("running", worker=worker.id, at=ago(minutes=20), progress=progress)
    make_job("running", worker="vanished", cancel_requested=True)
    text = words(operator.get(OVERVIEW), "workers")
    assert "web-1 pid 41234 leader Queues a, b Slots in use 1 of 4" in text
    assert "3 of 8 resizing running for 20 min Stop" in text
    assert "Stop can only ask" in text
    assert "The worker that was running these jobs is gone" in text
    assert text.endswith("stopping")


def test_schedules_come_from_the_code_with_their_last_result(viewer, schedules):
    job = make_job("completed", task=schedules[0], result='{"deleted":12}', at=ago(minutes=20))
    times = {"last_at": ago(minutes=20), "next_at": ago(minutes=-40)}
    Schedule.objects.create(task=schedules[0], job=job, **times)
    Schedule.objects.create(task="removed.from_code", **times)
    text = words(viewer.get(OVERVIEW), "schedules")
    assert 'hourly every 1 h 20 min ago completed {"deleted": 12} in 40 min' in text
    assert "nightly 30 2 * * * (Europe/Berlin) never needs a live worker" in text
    assert "from_code" not in text


def test_what_a_real_worker_leaves_behind_is_shown(workers, viewer):
    failed = tasks.give_up.enqueue()
    tasks.echo.enqueue()
    running = tasks.gated.enqueue()
    worker = workers.start("--concurrency", 2)
    workers.wait_for_start(running)
    workers.wait_until(lambda: "Completed 1 in total" in words(viewer.get(OVERVIEW), "charts"))
    workers.wait_until(lambda: "Failed 1 for good, 0" in words(viewer.get(OVERVIEW), "charts"))
    workers.wait_until(lambda: "scheduler" in words(viewer.get(OVERVIEW), "maintenance"))
    text = words(viewer.get(OVERVIEW))
    assert f"pid {worker.pid} leader Queues all Slots in use 1 of 2" in text
    assert "PermanentError no such address" in text
    assert 'raise PermanentError("no such address")' in words(viewer.get(page_of(failed)))


@pytest.mark.parametrize(("url", "most"), [(OVERVIEW, 40), (LIST, 20), ("/admin/", 22)])
def test_a_page_makes_as_many_queries_for_many_rows_as_for_few(operator, schedules, url, most):
    def queries_after_adding(numbers):
        for n in numbers:
            worker = make_worker(pid=n)
            make_job("running", worker=worker.id, queue=f"q{n}")
            make_dependent(make_job("failed", task=f"task{n}", traceback="ValueError"))
            make_job(queue=f"q{n}")
            pause(task=f"shop.tasks.paused_{n}")
        return count_queries(operator, url)

    assert queries_after_adding([0]) == queries_after_adding(range(1, 15)) <= most


@pytest.mark.parametrize(
    ("seconds", "text"),
    [
        (-3, "0 s"),
        (0.04, "40 ms"),
        (0.9999, "1 s"),
        (59.6, "1 min"),
        (90, "1 min 30 s"),
        (750, "12 min"),
        (3605, "1 h"),
        (3900, "1 h 5 min"),
        (40 * 86_400, "40 d"),
    ],
)
def test_durations_are_short(seconds, text):
    assert format_duration(seconds) == text
