"""An existing job stands for a duplicate only if it is as sure to start as a new job would be."""

import threading
import time
from datetime import timedelta

import pytest
from django.contrib.auth.models import Group
from django.db import connection, transaction
from django.db.models import F
from django.utils import timezone

import jobs
from jobs import prepare
from jobs.enqueuing.callers import enqueue_for_caller
from jobs.models import Job, Start, Worker
from jobs.store import claiming, workers
from jobs.store.connection import CallerConnection
from jobs.testing import run_jobs
from tests.jobs.test_unique import count_groups, elsewhere
from tests.project import tasks

pytestmark = pytest.mark.django_db
HOUR = timedelta(hours=1)


@jobs.task(unique=True, max_running=1)
def one_at_a_time(name):
    pass


@jobs.task(unique=True, rate_limit="1/h")
def one_an_hour(name):
    pass


def state(result):
    return Job.objects.get(id=result.id).state


def a_worker_lives(queues=None, slots=1):
    identity = workers.WorkerIdentity("worker", "host", 1, queues, slots, 1)
    workers.heartbeat(CallerConnection(), identity, 3600, stopping=False)


def start(result):
    claiming.claim_one(CallerConnection(), result.id, "worker")


def overdue(result):
    Job.objects.filter(id=result.id).update(run_at=F("run_at") - HOUR)
    return result


def all_but_the_key(result):
    return Job.objects.values().get(id=result.id) | {"unique_key": None}


@pytest.mark.parametrize("fails", ["before", "afterwards"])
@pytest.mark.parametrize("links", [0, 2])
def test_a_call_runs_although_the_existing_job_waits_behind_a_job_that_fails(fails, links):
    upstream = prepare(tasks.give_up)
    for _ in range(links):
        upstream = prepare(tasks.echo).after(upstream)
    existing = prepare(tasks.unique, "a").after(upstream).enqueue()
    if fails == "before":
        run_jobs(raise_errors=False)
    before = all_but_the_key(existing)
    second = tasks.unique.enqueue("a")
    assert tasks.unique.enqueue("a").id == second.id != existing.id
    run_jobs(raise_errors=False)
    assert (state(second), all_but_the_key(existing)) == ("completed", before)


def test_a_job_that_has_been_released_absorbs_duplicates():
    upstream = tasks.echo.enqueue()
    existing = (
        prepare(tasks.unique.using(run_after=timezone.now() + HOUR), "a").after(upstream).enqueue()
    )
    run_jobs()
    assert tasks.unique.enqueue("a").id == existing.id


def test_a_duplicate_with_another_time_priority_or_wait_changes_nothing_in_a_job_that_will_start():
    existing = tasks.unique.using(run_after=timezone.now() + HOUR).enqueue("a")
    before = Job.objects.values().get()
    assert tasks.unique.using(priority=9).enqueue("a").id == existing.id
    assert prepare(tasks.unique, "a").after(tasks.echo.enqueue()).enqueue().id == existing.id
    assert Job.objects.values().get(id=existing.id) == before


@pytest.mark.parametrize("in_one_call", [False, True])
@pytest.mark.parametrize(
    ("first", "second", "absorbed"),
    [
        ({"x": False}, {"x": False}, True),
        ({"x": False}, {"x": False, "y": False}, True),
        ({"x": True}, {"x": False}, True),
        ({"x": False}, {"x": True}, False),
        ({"x": False}, {"y": False}, False),
        ({"x": False, "y": False}, {"x": False}, False),
        ({"x": False}, {}, False),
    ],
)
def test_a_waiting_job_absorbs_only_a_call_that_waits_for_as_much(
    first, second, absorbed, in_one_call
):
    upstream = {name: prepare(tasks.echo) for name in "xy"}
    calls = [prepare(tasks.unique, "a"), prepare(tasks.unique, "a")]
    for call, waits in zip(calls, (first, second), strict=True):
        for name, always in waits.items():
            call.after(upstream[name], always=always)
    one, two = jobs.enqueue_many(calls) if in_one_call else [call.enqueue() for call in calls]
    assert (one.id == two.id) == absorbed
    assert {one.id, two.id} <= {result.id for result in run_jobs()}


def test_a_job_that_has_long_waited_for_the_same_upstream_job_absorbs_a_duplicate():
    a_worker_lives(["default"])
    upstream = tasks.echo.using(queue_name="other").enqueue()
    existing = overdue(prepare(tasks.unique, "a").after(upstream).enqueue())
    assert prepare(tasks.unique, "a").after(upstream).enqueue().id == existing.id


def test_a_workflow_of_unique_jobs_that_is_enqueued_twice_runs_once():
    for _ in range(2):
        prepare(tasks.unique, "b").after(prepare(tasks.unique, "a")).enqueue()
    assert [result.return_value for result in run_jobs()] == ["a", "b"]


def test_a_batch_of_refused_calls_takes_a_few_statements_and_merges_those_that_it_can(
    django_assert_max_num_queries,
):
    prepare(tasks.unique, "a").after(prepare(tasks.echo)).enqueue()
    assert len({r.id for r in jobs.enqueue_many(prepare(tasks.unique, "a") for _ in range(9))}) == 1
    each_with_its_own_wait = [
        prepare(tasks.unique, "b").after(prepare(tasks.echo)) for _ in range(50)
    ]
    with django_assert_max_num_queries(12):
        results = jobs.enqueue_many(each_with_its_own_wait)
    assert len({result.id for result in results} & {result.id for result in run_jobs()}) == 50


def test_a_batch_whose_second_round_fails_leaves_nothing_behind(transactional_db):
    def fail(execute, sql, *rest):
        if "SET unique_key = NULL" in sql:
            raise ConnectionError
        return execute(sql, *rest)

    prepare(tasks.unique, "a").after(prepare(tasks.echo)).enqueue()
    with connection.execute_wrapper(fail), pytest.raises(ConnectionError):
        jobs.enqueue_many([prepare(tasks.echo), prepare(tasks.unique, "a")])
    assert Job.objects.count() == 2


@pytest.mark.parametrize(
    ("existing_queue", "calls_queue", "served", "paused", "absorbed"),
    [
        ("other", "default", ["default", "other"], None, True),
        ("other", "default", ["default"], "other", True),
        ("other", "default", ["default"], None, False),
        ("other", "default", [], None, False),
        ("default", "other", ["other"], None, False),
        ("default", "other", [], None, True),
        ("other", "other", ["default"], "other", True),
    ],
)
def test_a_job_on_another_queue_absorbs_a_call_only_if_that_queue_is_no_worse(
    existing_queue, calls_queue, served, paused, absorbed
):
    if served:
        a_worker_lives(served)
    if paused:
        jobs.pause(paused)
    existing = tasks.unique.using(queue_name=existing_queue).enqueue("a")
    assert (tasks.unique.using(queue_name=calls_queue).enqueue("a").id == existing.id) == absorbed
    assert Job.objects.get(id=existing.id).queue == existing_queue


def test_an_ordinary_unique_job_is_one_statement_and_its_duplicate_one_more_for_the_result(
    django_assert_num_queries,
):
    a_worker_lives()
    tasks.echo.enqueue()
    with django_assert_num_queries(1):
        tasks.unique.enqueue("a")
    with django_assert_num_queries(2):
        tasks.unique.enqueue("a")


@pytest.mark.parametrize("task", [tasks.unique, one_at_a_time, one_an_hour], ids=lambda t: t.name)
@pytest.mark.parametrize("left_as", ["available", "scheduled", "waiting"])
def test_a_job_that_a_free_worker_has_not_started_for_seconds_gets_a_second_job(task, left_as):
    a_worker_lives()
    existing = task.enqueue("a")
    Job.objects.update(state=left_as)
    assert task.enqueue("a").id == existing.id
    overdue(existing)
    second = task.enqueue("a")
    assert task.enqueue("a").id == second.id != existing.id


@pytest.mark.parametrize("task", [tasks.unique, one_at_a_time], ids=lambda t: t.name)
def test_a_job_that_later_jobs_have_overtaken_gets_a_second_job(task):
    a_worker_lives()
    existing = overdue(task.enqueue("a"))
    start(task.enqueue("b"))
    assert task.enqueue("a").id != existing.id


def test_all_the_jobs_that_a_batch_holds_back_get_a_second_job_at_once():
    a_worker_lives()
    held = {overdue(one_at_a_time.enqueue(name)).id for name in "abc"}
    assert held.isdisjoint(
        r.id for r in jobs.enqueue_many(prepare(one_at_a_time, n) for n in "abc")
    )


def test_a_job_that_is_held_back_is_replaced_only_within_its_scope():
    a_worker_lives()
    ours, theirs = (
        overdue(enqueue_for_caller(tasks.unique, ["a"], {}, who)) for who in ("us", "them")
    )
    second = enqueue_for_caller(tasks.unique, ["a"], {}, "us")
    assert enqueue_for_caller(tasks.unique, ["a"], {}, "them").id not in (
        ours.id,
        theirs.id,
        second.id,
    )
    assert enqueue_for_caller(tasks.unique, ["a"], {}, "us").id == second.id != ours.id


@pytest.mark.parametrize(
    "why",
    ["no worker", "another queue's worker", "stopping", "stale", "paused", "backlog", "urgent"],
)
def test_a_job_that_merely_waits_its_turn_absorbs_duplicates_however_old_it_is(why):
    earlier = overdue(tasks.echo.enqueue())
    existing = overdue(tasks.unique.enqueue("a"))
    if why != "no worker":
        a_worker_lives(["other"] if why == "another queue's worker" else None)
    if why == "stopping":
        Worker.objects.update(stopping=True)
    elif why == "stale":
        Worker.objects.update(expires_at=timezone.now() - HOUR)
    elif why == "paused":
        jobs.pause("default")
    elif why == "backlog":
        start(earlier)
    elif why == "urgent":
        start(tasks.echo.using(priority=1).enqueue())
    assert tasks.unique.enqueue("a").id == existing.id


@pytest.mark.parametrize("why", ["running", "rate", "not its turn"])
def test_a_job_that_waits_for_its_limit_absorbs_duplicates_however_old_it_is(why):
    a_worker_lives(slots=9)
    task = one_an_hour if why == "rate" else one_at_a_time
    earlier, existing = overdue(task.enqueue("b")), overdue(task.enqueue("a"))
    if why != "not its turn":
        start(earlier)
    if why == "rate":
        key = Job.objects.get(id=existing.id).limit_key
        Start.objects.create(limit_key=key, expires_at=timezone.now() + HOUR)
    assert task.enqueue("a").id == existing.id


@pytest.mark.slow
def test_a_long_transaction_does_not_take_its_own_job_for_one_that_is_held_back():
    a_worker_lives()
    existing = tasks.unique.enqueue("a")
    time.sleep(2.1)  # The start of a transaction is the one time that a test cannot move back.
    assert tasks.unique.enqueue("a").id == existing.id


def test_a_caller_under_repeatable_read_gets_its_second_job(transactional_db):
    a_worker_lives()
    existing = overdue(tasks.unique.enqueue("a"))
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        second = tasks.unique.enqueue("a")
    assert [result.id for result in run_jobs()] == [existing.id, second.id]


def test_callers_that_never_let_go_of_a_job_do_not_keep_it_from_running(workers):
    """Each transaction ends only once another waits for its lock, so no worker finds a gap."""
    done, calls = threading.Event(), []

    def others_wait():
        with connection.cursor() as cursor:
            cursor.execute("SELECT FROM pg_locks WHERE NOT granted")
            return cursor.rowcount

    def call_again_and_again():
        while not done.is_set():
            with transaction.atomic():
                Group.objects.create(name=f"{threading.get_ident()} {time.monotonic()}")
                calls.append(count_groups.enqueue().id)
                while not done.wait(0.2) and not others_wait():
                    pass

    workers.start(NOTIFY=False)
    workers.wait_until(Worker.objects.exists)
    callers = [elsewhere(call_again_and_again) for _ in range(8)]
    try:
        workers.wait_until(lambda: Job.objects.filter(state="completed").count() >= 2, timeout=25)
    finally:
        done.set()
        for caller in callers:
            caller.result()
    workers.wait_until(lambda: not Job.objects.filter(finished_at=None).exists())
    seen = {str(id): int(result) for id, result in Job.objects.values_list("id", "result")}
    assert all(seen[id] >= number for number, id in enumerate(calls, 1))
    assert len(seen) < len(calls)
