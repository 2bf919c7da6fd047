"""`schedule` and `unschedule`."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import timedelta
from zoneinfo import ZoneInfo

import psycopg
import pytest
from django.db import connection, transaction
from django.db.models import F
from django.utils import timezone

import jobs
from jobs import Snooze, control, prepare, schedule, unschedule
from jobs.models import Job, StoredSchedule
from jobs.store.worker_connection import WorkerConnection
from jobs.testing import run_jobs
from jobs.worker.leader.stored_schedules import StoredSchedules
from tests.jobs.claims import Claimant, first_arguments, run_pass
from tests.project import tasks

pytestmark = pytest.mark.django_db
HOUR = timedelta(hours=1)


def hourly(name="report", task=tasks.echo, argument="a"):
    schedule(name, prepare(task, argument), every=HOUR)


def lead(after=timedelta(0), db=None):
    """Lets the time pass, and returns the number of ticks."""
    if after:
        times = {name: F(name) - after for name in ("next_at", "last_at", "check_at")}
        StoredSchedule.objects.update(**times)
    return run_pass(StoredSchedules, db)


def next_at():
    return StoredSchedule.objects.get().next_at


def test_a_period_ticks_at_once_and_then_one_job_a_tick():
    hourly()
    assert [lead(), lead(), lead(HOUR / 2)] == [1, 0, 0]
    assert [result.args for result in run_jobs()] == [["a"]]
    assert [lead(HOUR / 2), lead()] == [1, 0]
    assert 3590 < Claimant().poll().next_stored_schedule_in <= 3600


def test_missed_ticks_are_caught_up_by_one_job():
    schedule("report", prepare(tasks.echo), cron="0 * * * *")
    assert [lead(), lead(100 * HOUR), lead()] == [0, 1, 0]
    assert Job.objects.count() == 1 and timezone.now() < next_at() <= timezone.now() + HOUR


def test_a_cron_line_is_read_in_its_time_zone():
    schedule("report", prepare(tasks.echo), cron="30  9 * * *", cron_timezone="Asia/Kathmandu")
    for _ in range(2):
        assert next_at().astimezone(ZoneInfo("Asia/Kathmandu")).strftime("%H:%M") == "09:30"
        assert lead(24 * HOUR) == 1


def test_both_calls_roll_back_with_the_callers_transaction():
    hourly("kept")
    with suppress(ZeroDivisionError), transaction.atomic():
        hourly("new"), unschedule("kept")
        raise ZeroDivisionError
    assert StoredSchedule.objects.get().name == "kept"
    assert [unschedule("kept"), unschedule("kept"), lead()] == [True, False, 0]


def test_replacing_keeps_the_next_tick_unless_the_timing_changes():
    hourly(), lead(), run_jobs()
    before = next_at()
    hourly(argument="b")
    assert (lead(), next_at()) == (0, before)
    schedule("report", prepare(tasks.echo, "b"), every=3 * HOUR)
    assert abs(next_at() - before - 2 * HOUR) < timedelta(seconds=5)
    assert [lead(2 * HOUR), lead(HOUR + timedelta(seconds=5))] == [0, 1]
    assert [result.args for result in run_jobs()] == [["b"]]


def test_a_tick_that_is_due_survives_a_change_of_timing():
    hourly()
    schedule("report", prepare(tasks.echo, "a"), cron="@yearly")
    assert [lead(), lead()] == [1, 0]


def test_a_tick_waits_while_the_last_job_runs():
    hourly(), lead()
    running = (me := Claimant()).claim(1)
    assert lead(HOUR) == 0 and me.poll().next_stored_schedule_in <= 0.5
    me.finish(running)
    assert lead(timedelta(seconds=1)) == 1 and Job.objects.count() == 2


@pytest.mark.parametrize(
    ("error", "state"), [(ValueError(), "available"), (Snooze(86_400), "scheduled")]
)
def test_an_unfinished_job_stands_for_the_tick_and_only_a_retry_is_brought_forward(error, state):
    hourly(), lead()
    (me := Claimant()).finish(me.claim(1), error)
    assert lead(HOUR) == 1 and Job.objects.get().state == state
    control.run_stored_schedule("report")
    assert lead() == 1 and Job.objects.get().state == "available"


def test_a_job_of_the_replaced_call_does_not_stand_for_a_tick():
    hourly(), lead()
    hourly(argument="b")
    assert [lead(HOUR), lead(HOUR)] == [1, 1]
    assert [result.args for result in run_jobs()] == [["a"], ["b"]]


def test_a_pause_outlasts_a_replacement_and_run_now_overrules_it():
    hourly()
    assert control.set_stored_schedule_paused("report", "ann")
    hourly(argument="b")
    assert lead(2 * HOUR) == 0 and Claimant().poll().next_stored_schedule_in is None
    assert control.run_stored_schedule("report") and lead() == 1 and run_jobs()
    assert lead(2 * HOUR) == 0
    control.set_stored_schedule_paused("report", None)
    assert lead() == 1
    assert not control.run_stored_schedule("no such schedule")


class Tenant(jobs.Middleware):
    calls = 0
    name = "north"

    def on_enqueue(self, job):
        Tenant.calls += 1
        job.meta["tenant"] = job.scope = job.fair_key = Tenant.name


def test_the_middleware_sees_a_schedule_once_and_its_scope_keeps_unique_ticks_apart(
    use_middleware, monkeypatch
):
    use_middleware(Tenant)
    monkeypatch.setattr(Tenant, "calls", 0)
    for name, tenant in [("one", "north"), ("two", "north"), ("three", "south")]:
        monkeypatch.setattr(Tenant, "name", tenant)
        hourly(name, tasks.unique)
    assert (lead(), Tenant.calls) == (3, 3)
    assert sorted(Job.objects.values_list("fair_key", "meta")) == [
        (tenant, f'{{"tenant":"{tenant}"}}') for tenant in ("north", "south")
    ]
    assert tasks.unique.enqueue("a").id == str(Job.objects.get(fair_key="south").id)


def test_a_schedule_follows_its_tasks_queue_unless_it_names_its_own(use_options):
    hourly("follows"), hourly("own", tasks.echo.using(queue_name="own", priority=3))
    use_options(TASK_OPTIONS={"*.echo": {"queue_name": "moved", "priority": 1}})
    lead()
    assert sorted(Job.objects.values_list("queue", "priority")) == [("moved", 1), ("own", 3)]


BROKEN = set()


@jobs.task(fair_key=lambda name: 1 / (name not in BROKEN))
def fragile(name):
    pass


def test_bad_schedules_stop_no_others_and_catch_up_once_they_are_mended(caplog, monkeypatch):
    for number in range(20):
        hourly(f"n{number}", fragile, f"n{number}")
    monkeypatch.setitem(globals(), "BROKEN", {"n3"})
    StoredSchedule.objects.filter(name="n7").update(task="gone.tasks.report")
    with connection.cursor() as cursor:
        cursor.execute("ALTER TABLE jobs_job ADD CHECK (arguments NOT LIKE '%n11%')")
    assert [lead(), lead(), lead(timedelta(minutes=1))] == [17, 0, 0]
    errors = dict(StoredSchedule.objects.exclude(error=None).values_list("name", "error"))
    assert errors.keys() == {"n3", "n7", "n11"}
    assert "fair_key function" in errors["n3"] and "gone.tasks.report" in errors["n7"]
    assert caplog.text.count("cannot be enqueued") == 3
    BROKEN.clear()
    assert lead(timedelta(minutes=1)) == 1
    assert StoredSchedule.objects.get(name="n3").error is None


def test_a_schedule_that_a_caller_is_replacing_holds_up_no_other(transactional_db):
    hourly("one"), hourly("two", argument="b")
    with closing(WorkerConnection(60)) as db:
        with transaction.atomic():
            hourly("one", argument="c")
            assert lead(db=db) == 1
        assert lead(db=db) == 1
    assert first_arguments(Claimant().run(9)) == ["b", "c"]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"name": ""}, "name must not be empty"),
        ({"name": "n" * 256}, "at most 255"),
        ({"name": 7}, "name must be a string"),
        ({"cron": None}, "'report': it needs cron or every"),
        ({"every": HOUR}, "exclude each other"),
        ({"cron": "0 0 31 2 *"}, "is not a cron expression"),
        ({"cron": "daily"}, "is not a cron expression"),
        ({"cron_timezone": "Mars/Olympus"}, "unknown time zone"),
        ({"cron": None, "every": 0}, "every must be more than zero"),
        ({"cron": None, "every": 1e-9}, "at least a microsecond"),
        ({"prepared": tasks.echo}, "takes what prepare"),
        ({"prepared": prepare(tasks.unique)}, "cannot be called with these arguments"),
        ({"prepared": prepare(tasks.echo, object())}, "Unsupported type"),
        ({"prepared": prepare(tasks.for_tenant, "")}, "must not be empty"),
        ({"prepared": prepare(tasks.echo).after(prepare(tasks.echo))}, "no after"),
        ({"prepared": prepare(tasks.echo.using(run_after=timezone.now()))}, "or run_after"),
    ],
)
def test_a_bad_schedule_is_refused_where_it_is_given(changes, cause):
    arguments = {"name": "report", "prepared": prepare(tasks.echo), "cron": "@daily"} | changes
    with pytest.raises((TypeError, ValueError), match=cause):
        schedule(**arguments)
    assert not StoredSchedule.objects.exists()


def test_real_workers_that_all_lead_for_a_moment_enqueue_each_tick_once(workers):
    with transaction.atomic():
        for number in range(1200):
            hourly(f"n{number}", argument=number)
    bursts = [workers.start("--burst", "-v0") for _ in range(3)]
    assert [burst.wait(120) for burst in bursts] == [0, 0, 0]
    assert Counter(note["args"][0] for note in workers.notes()) == Counter(range(1200))


@jobs.task(max_running=lambda key: 5 + StoredSchedule.objects.count())
def asks_the_database():
    pass


def test_a_limits_numbers_are_asked_at_the_tick_and_leave_no_connection_open(transactional_db):
    schedule("report", prepare(asks_the_database), every=HOUR)

    def as_the_leaders_thread():
        with closing(WorkerConnection(60)) as db:
            return lead(db=db), connection.connection

    with ThreadPoolExecutor() as thread:
        assert thread.submit(as_the_leaders_thread).result() == (1, None)
    assert Job.objects.get().max_running == 6


def troublesome_key(trouble):
    if trouble == "slow":
        time.sleep(2.5)
    elif trouble == "raw error":
        raise psycopg.errors.UndefinedTable("There is no such table.")


@jobs.task(fair_key=troublesome_key)
def troublesome(trouble):
    pass


def test_no_key_function_can_break_the_transaction_of_the_other_schedules(transactional_db):
    for name in ("slow", "raw error", "none"):
        hourly(name, troublesome, "none")
        StoredSchedule.objects.filter(name=name).update(arguments=f'[["{name}"],{{}}]')
    with closing(WorkerConnection(statement_timeout=2)) as db:
        assert lead(db=db) == 2
    assert StoredSchedule.objects.exclude(error=None).get().name == "raw error"
