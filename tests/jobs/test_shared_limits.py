"""`Limit`, a key's one set of numbers, where its room goes, and `Snooze(whole_key=True)`."""

from collections import Counter
from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

import jobs
from jobs import Limit, Snooze, enqueue_many, prepare
from jobs.conf.options import Options
from jobs.definition.tasks_api import InvalidTask
from jobs.models import Hold, Job, LimitKey, Start, Worker
from jobs.store.connection import CallerConnection
from jobs.store.limits import sweeps
from jobs.worker.leader.cleaner import Cleaner
from jobs.worker.leader.releaser import Releaser
from jobs.worker.leader.scheduler import Scheduler
from jobs.worker.supervisor.limit_keys import LimitKeys
from tests.jobs.claims import Claimant, first_arguments, run_pass
from tests.project import tasks

pytestmark = pytest.mark.django_db

RUNNING, RATES = {}, {}
BY_PLAN = Limit("by plan", max_running=RUNNING.get, rate=RATES.get, key=lambda key, *rest: key)


@pytest.fixture(autouse=True)
def no_plans():
    RUNNING.clear(), RATES.clear()


@jobs.task(limit=BY_PLAN)
def charge(account):
    pass


@jobs.task(limit=BY_PLAN)
def refund(account):
    pass


def enqueue(task, keys, **using):
    return enqueue_many(prepare(task.using(**using), key) for key in keys)


def started(claimant=None, slots=50):
    return Counter(first_arguments((claimant or Claimant()).claim(slots)))


def states():
    return Counter(Job.objects.values_list("state", flat=True))


def test_tasks_share_a_limit_whose_numbers_depend_on_the_key():
    RUNNING.update(a=1, b=3), RATES.update(c="2/10s")
    enqueue(charge, "abcd" * 2), enqueue(refund, "abcd" * 2)
    assert started() == {"a": 1, "b": 3, "c": 2, "d": 4}
    assert states() == {"running": 10, "waiting": 6}


def test_the_old_options_are_a_limit_that_is_named_after_the_task(recurring):
    limit = Limit(tasks.two_per_key.module_path, max_running=2, key=lambda key: key)
    enqueue(tasks.two_per_key, "k"), enqueue(recurring(limit=limit), "kk")
    assert started() == {"k": 2}


def test_task_options_give_a_limit_to_any_task(use_options):
    use_options(TASK_OPTIONS={"*.echo": {"limit": "tests.project.tasks.VENDOR"}})
    enqueue(tasks.echo, "aa"), enqueue(tasks.vendor_for_tenant, "aa")
    assert started() == {"a": 2}


@pytest.mark.parametrize("priority", [-1, 0, 1])
def test_a_raised_limit_applies_to_the_jobs_that_already_wait(priority):
    RUNNING["a"] = 1
    enqueue(charge, "a" * 9)
    assert started() == {"a": 1}
    RUNNING["a"] = 4
    enqueue(charge, "a", priority=priority)
    assert started() == {"a": 3}


def test_a_lowered_limit_outlasts_the_job_that_brought_it():
    RUNNING["a"] = 5
    enqueue(charge, "a" * 9)
    RUNNING["a"] = 1
    [newest] = enqueue(charge, "a", priority=1)
    me = Claimant()
    [job] = me.claim(50)
    assert job.id == newest.id
    me.finish([job])
    assert started(me) == {"a": 1}


def test_new_numbers_apply_although_an_older_job_falls_due_after_them():
    RUNNING["a"] = 4
    retried, *_ = enqueue(charge, "a" * 9)
    jobs.cancel(retried)
    RUNNING["a"] = 1
    enqueue(charge, "a"), jobs.retry(retried)
    assert started() == {"a": 1}


def test_an_id_is_one_key_as_a_number_and_as_text():
    RUNNING.update({7: 1, "7": 1, "07": 1})
    enqueue(charge, [7]), enqueue(refund, ["7", "07"])
    assert started() == {7: 1, "07": 1}


def test_a_lowered_rate_does_not_spin_on_an_old_job_of_an_unserved_queue():
    RATES["a"] = "100/h"
    enqueue(charge, "a", queue_name="unserved")
    RATES["a"] = "1/h"
    enqueue(charge, "a" * 5), enqueue(tasks.echo, "-")
    assert started(Claimant(queues=["default"])) == {"a": 1, "-": 1}
    assert run_pass(Releaser) == run_pass(Scheduler) == 0
    assert states() == {"running": 2, "waiting": 5}


@pytest.mark.parametrize(("old", "new", "more"), [("2/h", "2/s", 2), ("2/m", "2/d", 0)])
def test_earlier_starts_count_by_the_new_rates_span(old, new, more):
    RATES["a"] = old
    enqueue(charge, "a" * 9)
    assert started() == {"a": 2}
    Start.objects.update(expires_at=F("expires_at") - timedelta(seconds=59))
    RATES["a"] = new
    enqueue(charge, "a")
    assert started()["a"] == more
    lasts = Start.objects.latest("expires_at").expires_at - timezone.now()
    assert (lasts > timedelta(hours=23)) if more == 0 else (lasts < timedelta(seconds=2))


@pytest.mark.parametrize("obstacle", ["unserved", "paused", "suspect"])
def test_room_goes_to_jobs_that_can_start(obstacle):
    jobs.pause("paused")
    RUNNING["a"] = 1
    enqueue(charge, "aa", queue_name="default" if obstacle == "suspect" else obstacle)
    Job.objects.update(suspect=obstacle == "suspect")
    others = enqueue(charge, "a" * 5)
    me = Claimant(queues=["default", "paused"], suspect_slots=0)
    assert [job.id for job in me.run(9, slots=4)] == [result.id for result in others]
    jobs.resume("paused")
    assert len(Claimant().run(9)) == 2


@pytest.fixture
def two_queues():
    """A key's older and more urgent job is in a queue that this worker does not serve."""
    [urgent] = enqueue(charge, "a", queue_name="urgent", priority=5)
    enqueue(charge, "a" * 9)
    me, keys = Claimant(queues=["default"]), LimitKeys(CallerConnection())
    wanted = Counter({Job.objects.first().limit_key: 4})
    return urgent, lambda at: len(keys.claim(wanted, me.request, at, [])[0])


def set_room(room):
    Job.objects.update(max_running=room)


def test_room_is_left_for_a_job_that_is_ahead_in_another_workers_queue(two_queues):
    urgent, claim = two_queues
    set_room(1)
    other = Claimant("other", queues=["urgent"])
    assert claim(at=0) == 0
    assert [job.id for job in other.claim(4)] == [urgent.id]


def test_only_as_much_room_is_left_as_that_job_needs_and_only_for_a_moment(two_queues):
    _, claim = two_queues
    set_room(3)
    Claimant("frozen", queues=["urgent"])
    assert [claim(at=0), claim(at=0.1), claim(at=0.3)] == [2, 0, 1]


def test_no_room_is_left_for_a_worker_without_a_free_slot(two_queues):
    _, claim = two_queues
    set_room(1)
    tasks.echo.using(queue_name="urgent", priority=9).enqueue()
    Claimant("busy", queues=["urgent"]).claim(1)
    Worker.objects.update(concurrency=1)
    assert claim(at=0) == 1


def test_a_real_workers_backlog_does_not_keep_the_room_from_another_workers_queue(workers):
    for queue in ("default", "urgent"):
        workers.start(f"--queues={queue}", "--concurrency=4", "--processes=1", "-v0")
    workers.wait_until(lambda: Worker.objects.count() == 2)
    workers.open()
    enqueue(tasks.one_per_key, "k" * 3000)
    workers.wait_until(workers.notes)
    [urgent] = enqueue(tasks.one_per_key, "k", queue_name="urgent", priority=5)
    job = workers.wait_for_state(urgent, "completed")
    assert Job.objects.filter(started_at__lt=job.started_at).count() < 2000


def test_a_limits_room_goes_to_its_fair_keys_in_turn_over_all_workers():
    enqueue(tasks.vendor_for_tenant, "a" * 9 + "bbb" + "cc")
    workers, ran = [Claimant("one"), Claimant("two")], []
    for turn in range(9):
        ran += workers[turn % 2].run(1)
    assert "".join(first_arguments(ran)) == "abcabcaba"


def test_five_customers_with_two_places_each_share_four_slots_evenly():
    for customer in "abcde":
        enqueue(tasks.two_per_key, customer * 100)
    me = Claimant()
    running, ran = me.claim(4), []
    for _ in range(200):
        me.finish([job := running.pop(0)])
        ran.append(job)
        running += me.claim(1)
    assert all(38 <= share <= 42 for share in Counter(first_arguments(ran)).values())


def test_the_room_of_a_cancelled_job_goes_to_the_next():
    RUNNING["a"] = 1
    _, second, third = enqueue(charge, "aaa")
    me = Claimant()
    me.finish(me.claim(9))
    jobs.cancel(second)
    assert me.poll().next_due_in <= 0
    run_pass(Scheduler)
    assert [job.id for job in me.claim(9)] == [third.id]


def test_each_sweep_checks_only_some_keys_and_all_get_their_turn():
    count = 2 * sweeps.KEYS_IN_A_SWEEP + 50
    enqueue(tasks.one_per_key, range(count))
    Job.objects.update(state="waiting")
    releaser = Releaser(Claimant().db, Options())
    assert [sum(releaser.run()) for _ in range(4)] == [sweeps.KEYS_IN_A_SWEEP] * 2 + [50, 0]


def test_a_sweep_leaves_full_keys_alone():
    RATES["a"] = "1/h"
    enqueue(charge, "aa")
    (me := Claimant()).run(9)
    assert sweeps.keys_with_unused_room(me.db, "")[0] == []
    Start.objects.all().delete()
    assert len(sweeps.keys_with_unused_room(me.db, "")[0]) == 1


def test_the_cleaner_deletes_a_keys_row_once_it_has_no_jobs():
    RUNNING.update(a=1, b=1)
    enqueue(charge, "abb")
    me = Claimant()
    me.finish(me.claim(9))
    LimitKey.objects.update(review_at=timezone.now() - timedelta(seconds=1))
    run_pass(Cleaner)
    assert LimitKey.objects.get().limit_key == Job.objects.get(state="available").limit_key
    assert LimitKey.objects.get().review_at > timezone.now()


def test_whole_key_holds_that_key_for_every_task_until_the_longest_delay_is_over():
    enqueue(charge, "aa")
    me = Claimant()
    first, second = me.claim(2)
    me.finish([first], Snooze(60, whole_key=True))
    me.finish([second], Snooze(5, whole_key=True))
    enqueue(refund, "ab")
    assert started(Claimant("other")) == {"b": 1}
    assert 4 < me.poll().next_due_in <= 5
    for expected in ({}, {"a": 1}):
        Hold.objects.update(expires_at=F("expires_at") - timedelta(seconds=31))
        run_pass(Scheduler)
        assert started(me) == expected
    assert not Hold.objects.exists()


def test_retrying_the_snoozed_job_ends_its_hold():
    snoozed, _ = enqueue(charge, "aa")
    me = Claimant()
    me.finish(me.claim(1), Snooze(86_400, whole_key=True))
    assert started(me) == {}
    jobs.retry(snoozed)
    assert started(me) == {"a": 2}


def test_a_plain_snooze_holds_nothing_and_whole_key_without_a_limit_says_so(caplog):
    enqueue(charge, "a"), enqueue(tasks.echo, "-")
    me = Claimant()
    plain, limited = sorted(me.claim(2), key=lambda job: job.limit_key or "")
    me.finish([limited], Snooze(60))
    me.finish([plain], Snooze(60, whole_key=True))
    assert states() == {"scheduled": 2} and not Hold.objects.exists()
    assert "echo has no limit" in caplog.text


@jobs.task(limit=Limit("endpoint", max_running=1))
def call_endpoint(retry_after):
    tasks.note("start")
    if retry_after and jobs.current_job().due_at < Job.objects.latest("created_at").created_at:
        raise Snooze(retry_after, whole_key=True)


def test_real_workers_send_no_request_until_the_retry_after_is_over(workers):
    results = enqueue(call_endpoint, [3]) + enqueue(call_endpoint, [0] * 20)
    for _ in range(2):
        workers.start("--concurrency=4", "--processes=1", "-v0", SCHEDULER_INTERVAL=600)
    workers.wait_until(lambda: states() == {"completed": len(results)})
    refused, *later = (note["at"] for note in workers.notes())
    assert min(later) - refused >= 3


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"name": "", "rate": "1/s"}, "name must not be empty"),
        ({"name": "n" * 256, "rate": "1/s"}, "at most 255"),
        ({"name": 5, "rate": "1/s"}, "name must be a string"),
        ({"name": "v"}, "needs max_running, rate or key"),
        ({"name": "v", "max_running": 0}, "'v': max_running must be a whole number"),
        ({"name": "v", "key": "account"}, "key must be a function"),
        *(
            ({"name": "v", "rate": rate}, "'v': rate must be a count per")
            for rate in ("fast", "0/s", "5/0s", "5/1.5s", "5/10", "1/99999d", 5, "5/-1s")
        ),
    ],
)
def test_a_bad_limit_is_refused_where_it_is_made(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        Limit(**arguments)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"limit": "vendor"}, "limit must be a jobs.Limit"),
        ({"limit": BY_PLAN, "max_running": 1}, "limit excludes"),
        ({"limit": BY_PLAN, "rate_limit": "1/s"}, "limit excludes"),
        ({"limit": BY_PLAN, "limit_key": len}, "limit excludes"),
        ({"fair_key": "tenant"}, "fair_key must be a function"),
    ],
)
def test_options_that_do_not_go_together_are_refused(recurring, options, cause):
    with pytest.raises(InvalidTask, match=cause):
        recurring(**options)


@pytest.mark.parametrize("rate", ["100/10s", " 100 / 10 S "])
def test_the_old_option_takes_a_count_before_its_unit_too(recurring, rate):
    recurring(rate_limit=rate).enqueue()
    assert Job.objects.values_list("rate_count", "rate_seconds").get() == (100, 10)


@pytest.mark.parametrize(
    ("key", "cause"),
    [
        ("", "limit's key of a job of .*charge must not be empty"),
        ("k" * 10_000, "at most 255 characters"),
        ("zero", "max_running function must be a whole number"),
        ("slow", "rate function must be a count per"),
    ],
)
def test_a_bad_key_or_number_is_refused_at_enqueue(key, cause):
    RUNNING["zero"], RATES["slow"] = 0, "slowly"
    with pytest.raises(ValueError, match=cause):
        enqueue(charge, ["good", key])
    assert not Job.objects.exists()
