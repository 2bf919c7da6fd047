"""The list of tasks, a task's page, and the overview's busiest and slowed tasks."""

import sys
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest
from django.db import connection

from jobs import Limit, pause, task
from jobs.definition import registry
from jobs.models import TaskCounts, TaskPause
from jobs.reports.clock import database_now
from jobs.reports.formatting import format_percent, format_timing
from jobs.reports.task_history import read_task_history
from jobs.reports.task_loads import read_task_loads
from jobs.store.task_history import DAY, HOUR, MINUTE, TaskTally
from tests.jobs.admin import tasks
from tests.jobs.admin.conftest import LIST, OVERVIEW, count_queries, staff, words
from tests.jobs.admin.rows import TASK, ago, make_job, make_jobs, make_worker

TASKS = f"{LIST}tasks/"
OLD_NAME = "shop.tasks.former"


def page(path=TASK):
    return f"{TASKS}{path}/"


def record(durations, path=TASK, waited=1, retried=0, failed=0, **age):
    """Stores these runs as a worker would have, so long ago."""
    tally = TaskTally(completed=len(durations) - retried - failed, retried=retried, failed=failed)
    for seconds in durations:
        tally.add_start(waited)
        tally.add_run(seconds)
    for span in (MINUTE, HOUR, DAY):
        start = datetime.fromtimestamp(ago(**age).timestamp() // span * span, UTC)
        row, is_new = TaskCounts.objects.get_or_create(
            task=path, span=span, start=start, defaults=vars(tally)
        )
        if not is_new:
            # Only the rule for slowdowns is tested on rows that two calls share.
            for name in ("runs", "ran", "ran_squared"):
                setattr(row, name, getattr(row, name) + getattr(tally, name))
            row.save()


def loads(period="hour"):
    return {load.task: load for load in read_task_loads(period, database_now())}


def ship():
    pass


@pytest.fixture
def define(monkeypatch):
    for name in ("_tasks", "_options", "_options_in_force", "_paths_by_alias"):
        monkeypatch.setattr(registry, name, dict(getattr(registry, name)))
    return lambda **options: task(**options)(ship).module_path


def test_the_page_has_the_figures_of_an_hour_a_day_and_a_week(viewer):
    record([0.1] * 18 + [3] * 2, waited=0.02, retried=3, failed=1, minutes=10)
    record([1.4] * 480, waited=30, hours=5)
    record([30] * 1500, waited=30, days=5)
    record([1] * 7, days=7.5)
    record([9] * 7, "shop.tasks.other", minutes=10)
    text = words(viewer.get(page()), "figures")
    assert "Hour 16 16 an hour 20% 1 for good, 3 retried 99 ms 3.2 s 21 ms 21 ms" in text
    assert "0.8% 1 for good, 3 retried 1.3 s 1.3 s 30 s 30 s Week 1,996" in text
    assert "0.2% 1 for good, 3 retried 30 s 30 s 30 s 30 s" in text
    for period, completed, bars in [("hour", 16, 1), ("day", 496, 2), ("week", 1996, 3)]:
        charts = viewer.get(page(), {"range": period}).context["charts"]
        assert sum(charts[0].values) == completed
        assert sum(map(bool, charts[2].values)) == bars
    text = words(viewer.get(page()), "charts")
    assert "Failure rate 20% of attempts" in text
    assert "Running time 99 ms median, 95% within 3.2 s" in text


def test_a_task_that_has_never_run_has_a_page(viewer):
    response = viewer.get(page())
    assert "Hour 0" + " \N{EN DASH}" * 5 in words(response, "figures")
    assert "max_attempts 25 the backend's default" in words(response, "options")
    assert "no task of this name" not in words(response)


def test_a_task_that_has_left_the_code_keeps_its_figures_and_failures(viewer):
    record([1] * 3, "gone.task", minutes=3)
    make_job("failed", task="gone.task", error_message="its own")
    make_job("failed", error_message="of another")
    text = words(viewer.get(page("gone.task")))
    assert "has loaded no task of this name" in text
    assert "Hour 3 0%" in text
    assert "its own" in text
    assert "of another" not in text


def test_a_path_in_the_address_is_never_imported(operator, tmp_path, monkeypatch):
    (tmp_path / "never_imported.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    record([1], "never_imported.run", minutes=1)
    for url in (page("never_imported.run"), TASKS, OVERVIEW):
        assert "never_imported.run" in words(operator.get(url))
    assert "never_imported" not in sys.modules


def test_an_odd_path_stays_text_or_is_not_found(operator):
    assert "<script>x" not in operator.get(page("<script>x</script>")).text
    for path in ("a%00b", "%20", "a" * 5000):
        assert operator.get(page(path)).status_code == 404


def test_a_renamed_task_has_one_page_and_one_row(operator, define):
    pause(task=OLD_NAME)
    path = define(aliases=[OLD_NAME])
    for name in (path, OLD_NAME):
        record([1] * 3, name, minutes=3)
        make_jobs(2, "failed", task=name)
    for name in (path, OLD_NAME):
        response = operator.get(page(name))
        assert "Hour 6 0%" in words(response, "figures")
        assert words(response, "failures").count("Retry these 2") == 2
        assert f"Former name {OLD_NAME}" in words(response, "jobs")
        assert "Paused by application code" in words(response)
    text = words(operator.get(TASKS), "tasks")
    assert f"{path} paused 100% 6 0% 1.0 s 1.0 s" in text
    assert OLD_NAME not in text


def test_the_options_are_those_in_force(viewer, define, use_options):
    use_options(TIMEOUT=90, TASK_OPTIONS={"*.ship": {"max_attempts": 3, "priority": 7}})
    path = define(
        max_attempts=10,
        retry_on=(OSError, KeyError),
        backoff=partial(tasks.complain, "hunter2"),
        limit=Limit("vendor", max_running=2, rate="10/h", key=ship),
        expires=2.5,
        every=timedelta(hours=1),
        unique=True,
    )
    assert words(viewer.get(page(path)), "options") == (
        "Options queue_name default priority 7 set by TASK_OPTIONS "
        "max_attempts 3 set by TASK_OPTIONS timeout 1 min 30 s the backend's default "
        "backoff tests.jobs.admin.tasks.complain retry_on OSError, KeyError expires 2.5 s "
        f"unique yes limit vendor: max_running=2, rate=10/h, key={path} every 1 h"
    )


def test_every_task_of_the_tests_has_a_page_and_a_row(viewer):
    rows = words(viewer.get(TASKS), "tasks").split()
    for path in (each.module_path for each in vars(tasks).values() if hasattr(each, "enqueue")):
        assert path in rows
        assert "queue_name default" in words(viewer.get(page(path)), "options")


def test_the_buttons_follow_the_permissions(viewer, operator, use_options):
    author = staff("author", "view_job", "add_job")
    assert "Enqueue this task" not in words(author.get(page()))
    use_options(ADMIN_TASKS=["*.notify", "gone.*"])
    assert f'href="{LIST}enqueue/{TASK}/"' in author.get(page()).text
    assert "Enqueue this task" not in words(author.get(page("gone.task")))
    assert "Enqueue this task" not in words(operator.get(page()))
    assert "Pause task" in words(operator.get(page()))
    assert "Pause task" not in words(viewer.get(page()))
    for url in (TASKS, page()):
        assert staff(f"nobody at {url}").get(url).status_code == 403


def test_a_task_can_be_paused_before_it_has_any_job(operator):
    operator.post(f"{LIST}task/", {"action": "pause", "task": TASK})
    assert "Resume task" in words(operator.get(page()))


def test_the_link_to_all_groups_of_failures_keeps_to_the_task(viewer):
    for number in range(11):
        make_job("failed", error_type=f"shop.Error{number}")
    assert f'?state=failed&amp;task={TASK}">These are the 10' in viewer.get(page()).text
    assert '?state=failed">These are the 10' in viewer.get(OVERVIEW).text


def test_the_list_has_tasks_known_only_by_their_jobs_and_can_be_sorted(viewer):
    make_job(task="gone.queued")
    TaskPause.objects.create(task="gone.paused", paths=["gone.paused"], paused_at=ago(hours=1))
    record([10] * 2, "shop.long", minutes=3)
    record([0.1] * 50, "shop.many", minutes=3)
    record([100], "shop.yesterday", hours=20)

    def order(**query):
        return [load.task for load in viewer.get(TASKS, query).context["task_loads"]]

    assert order()[:2] == order(sort="?", range="?")[:2] == ["shop.long", "shop.many"]
    assert order(sort="completed")[0] == "shop.many"
    assert order(range="day")[0] == "shop.yesterday"
    assert order(sort="name")[:2] == ["gone.paused", "gone.queued"]


@pytest.mark.parametrize(
    ("before", "lately", "factor"),
    [
        ([1] * 100, [4] * 10, 4),
        ([1] * 5, [4], 4),
        ([1] * 100, [1.5] * 10, None),
        ([0.002] * 100, [0.02] * 10, None),  # Both are too short to matter.
        ([1] * 4, [4] * 10, None),  # It has too little of a past.
        ([1] * 90 + [60] * 10, [60], None),  # It has always had such runs.
        ([1] * 90 + [60] * 10, [69] * 20, 10),
    ],
)
def test_a_task_is_slow_only_against_its_own_past(db, before, lately, factor):
    record(before, days=2)
    record(lately, minutes=20)
    slowdown = loads()[TASK].slowdown
    assert (slowdown and round(slowdown.factor)) == factor


def test_a_busy_task_that_has_just_become_slow_shows_at_once(viewer):
    record([0.1] * 5000, minutes=30)
    record([1] * 20, minutes=1)
    for number in range(8):
        record([500] * 5, f"shop.heavy_{number}", minutes=3)
    text = words(viewer.get(OVERVIEW), "tasks")
    assert f"{TASK} 10\N{MULTIPLICATION SIGN} slower" in text
    assert "lately taken 1.0 s on average, and 100 ms before" in text
    assert text.count("shop.heavy") == 5
    assert "This task has become slow" in words(viewer.get(page()))


def test_a_job_that_is_still_running_takes_up_a_slot_and_can_be_slow(db):
    make_worker()
    record([1] * 100, days=2)
    record([10] * 60, "shop.other", minutes=5)
    make_job("running", at=ago(minutes=30))
    make_job("running", at=ago(hours=9), task="shop.other", worker="dead")
    hung, other = loads()[TASK], loads()["shop.other"]
    assert (hung.running, other.running) == (1, 0)
    assert hung.slot_share == pytest.approx(0.75, abs=0.02)
    assert hung.slowdown.lately >= 1800


def test_only_the_part_of_a_long_run_within_the_period_is_slot_time(db):
    record([9 * 3600], minutes=30)
    record([10] * 180, "shop.other", minutes=5)
    assert loads()[TASK].slot_share == pytest.approx(0.5, abs=0.03)
    assert loads("day")[TASK].slot_share == pytest.approx(18 / 19)


@pytest.mark.parametrize("url", [TASKS, page()])
def test_a_page_makes_as_many_queries_for_many_tasks_as_for_few(operator, url):
    def queries_after_adding(numbers):
        for n in numbers:
            record([1], f"shop.task_{n}", minutes=1)
            record([1], hours=n + 1)
            make_job("running", task=f"shop.task_{n}", worker=make_worker(pid=n).id)
            make_job("failed", error_place=f"shop.tasks:{n}", traceback="ValueError")
        return count_queries(operator, url)

    assert queries_after_adding([0]) == queries_after_adding(range(1, 9)) <= 20


def test_the_history_of_a_task_is_read_without_that_of_others(db):
    rows_read = """
        SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
        WHERE relname ^@ 'jobs_taskcounts'
    """
    with connection.cursor() as cursor:
        cursor.execute("""
            INSERT INTO jobs_taskcounts (span, start, task, completed, waiting_times, running_times)
            SELECT 3600, date_trunc('hour', now()) - hours * interval '1 hour', n, 1, '{}', '{}'
            FROM generate_series(1, 100) AS hours, generate_series(1, 50) AS n
        """)
        [(before,)] = cursor.execute(rows_read).fetchall()
        assert read_task_history(["7"], database_now())["week"].total.completed == 100
        assert cursor.execute(rows_read).fetchone()[0] - before <= 100


def test_a_rare_failure_is_not_rounded_away():
    shares = [0, 0.00001, 0.025, 0.35, 0.99999, 1]
    assert list(map(format_percent, shares)) == ["0%", "<0.1%", "2.5%", "35%", "99.9%", "100%"]
    assert list(map(format_timing, [0.04, 1.44, 9.99, 90])) == [
        "40 ms",
        "1.4 s",
        "10 s",
        "1 min 30 s",
    ]
