"""No wake-up is lost, in any order of commits. Only reminders are relied on, not the slow walk."""

import threading
from contextlib import contextmanager

import pytest
from django.db import connection, transaction
from django.db.models.functions import Now

import jobs
from jobs import enqueue_many, prepare, send_event
from jobs.attempt.execution import Execution
from jobs.conf.options import Options
from jobs.models import Bookmark, Job, Reminder, Step
from jobs.store import claiming, finishing, workflows
from jobs.store.connection import BATCH, CallerConnection
from jobs.testing import enqueued
from jobs.worker.leader import releaser
from jobs.worker.leader.releaser import Releaser
from jobs.worker.leader.reminders import Reminders
from tests.jobs.claims import run_pass
from tests.jobs.steps.helpers import row
from tests.jobs.steps.tasks import double, listen
from tests.jobs.test_unique import elsewhere, someone_waits_for_a_lock
from tests.support.waiting import wait_until

pytestmark = pytest.mark.django_db(transaction=True)


class PlainExecution(Execution):
    def call_task(self, function, args, kwargs):
        return function(*args, **kwargs)


def attempt(result):
    """Runs the job on a connection of its own, and returns the outcome without writing it."""

    def run():
        job = claiming.claim_one(CallerConnection(), result.id, "worker")
        return PlainExecution(job, Options(), type(None)).run()

    return elsewhere(run)


def write(outcome):
    finishing.finish(CallerConnection(), [outcome])
    sum(workflows.release_dependents(CallerConnection(), [outcome["id"]]))


@contextmanager
def open_transaction(function):
    """Calls the function in another thread's transaction, which commits when the block ends."""
    has_called, may_commit = threading.Event(), threading.Event()

    def run():
        with transaction.atomic():
            value = function()
            has_called.set()
            may_commit.wait(60)
        return value

    future = elsewhere(run)
    try:
        assert has_called.wait(60), future.exception()
        yield future
    finally:
        may_commit.set()
        future.result(60)


ORDERS = [(sent, committed) for sent in range(4) for committed in range(sent, 4)]


@pytest.mark.parametrize(("sent_before", "committed_before"), ORDERS)
def test_an_event_is_sent_and_committed_at_any_two_moments(sent_before, committed_before):
    result, outcomes = listen.enqueue(), []
    sending = open_transaction(lambda: send_event(result, "news"))
    moves = [
        lambda: outcomes.append(attempt(result).result()),
        lambda: write(outcomes[0]),
        lambda: run_pass(Reminders),
        lambda: None,
    ]
    for moment, move in enumerate(moves):
        if moment == sent_before:
            sending.__enter__()
        if moment == committed_before:
            sending.__exit__(None, None, None)
            run_pass(Reminders)
        move()
    assert row(result).state == ("available" if committed_before else "completed")
    assert not Reminder.objects.exists()


def test_a_sender_that_was_in_time_wins_against_the_timeout():
    result = listen.enqueue(3600)
    write(attempt(result).result())
    Job.objects.update(state="available", blocked=False)
    with open_transaction(lambda: send_event(result, "news", "in time")) as sent:
        Step.objects.update(due_at=Now())
        resumed = attempt(result)
        wait_until(someone_waits_for_a_lock)
    assert (sent.result(), resumed.result()["result"]) == (True, '"in time"')


def test_an_event_that_rolls_back_wakes_nothing():
    result = listen.enqueue()
    write(attempt(result).result())
    with transaction.atomic():
        send_event(result, "news")
        transaction.set_rollback(True)
    run_pass(Reminders)
    assert row(result).state == "waiting"
    assert send_event(result, "news")


def test_a_sender_does_not_wait_for_a_locked_job_which_is_woken_afterwards():
    result = listen.enqueue()
    write(attempt(result).result())
    with open_transaction(lambda: list(Job.objects.select_for_update())):
        assert send_event(result, "news")
        run_pass(Reminders)
    assert row(result).state == "waiting"
    Reminder.objects.update(due_at=Now())
    run_pass(Reminders)
    assert row(result).state == "available"


def test_a_child_may_finish_before_its_parents_outcome_is_written(start):
    parent = start(lambda job: job.wait_for_jobs("all", [prepare(double, 1)]))
    outcome = attempt(parent).result()
    write(attempt(double.get_result(str(Job.objects.get(state="available").id))).result())
    write(outcome)
    run_pass(Reminders)
    assert row(parent).state == "available"


def test_an_upstream_job_may_finish_before_its_dependent_job_is_committed():
    upstream = double.enqueue(1)
    with open_transaction(prepare(double, 2).after(upstream).enqueue) as dependent:
        write(attempt(upstream).result())
    run_pass(Reminders)
    assert row(dependent.result()).state == "available"


def test_one_child_may_finish_while_the_others_cancel_is_not_committed(start):
    parent = start(lambda job: job.wait_for_jobs("all", [prepare(double, 1), prepare(double, 2)]))
    write(attempt(parent).result())
    run_pass(Reminders)
    first, second = enqueued(double)
    with open_transaction(lambda: jobs.cancel(first)):
        write(attempt(second).result())
    run_pass(Reminders)
    assert row(parent).state == "available"


def test_an_event_that_came_while_the_job_was_cancelled_wakes_it_after_a_retry():
    result = listen.enqueue()
    write(attempt(result).result())
    jobs.cancel(result)
    send_event(result, "news")
    run_pass(Reminders)
    jobs.retry(result)
    run_pass(Reminders)
    assert row(result).state == "available"


def test_two_jobs_that_begin_to_wait_for_each_other_at_once_do_not_hang(start, monkeypatch):
    both_have_looked, look = threading.Barrier(2), jobs.store.awaited_jobs.waits_for_itself

    def look_together(*args):
        found = look(*args)
        if connection.in_atomic_block:
            both_have_looked.wait(60)
        return found

    monkeypatch.setattr(jobs.store.awaited_jobs, "waits_for_itself", look_together)
    pair = [start(lambda job, n=n: job.wait_for_jobs("x", [pair[n]])) for n in (1, 0)]
    outcomes = [each.result() for each in [attempt(result) for result in pair]]
    assert any("cycle" in outcome.get("error_message", "") for outcome in outcomes)


def test_short_lived_leaders_take_up_the_walk_where_it_was_left(monkeypatch):
    monkeypatch.setattr(releaser, "MOST_FRUITLESS_STRETCHES", 1)
    never, finished = prepare(double, 0), prepare(double, 0)
    crowd = [prepare(double, 1).after(never) for _ in range(2 * BATCH)]
    *_, missed = enqueue_many([*crowd, prepare(double, 2).after(finished)])
    Job.objects.filter(id=finished.enqueue().id).update(state="completed", finished_at=Now())
    assert [run_pass(Releaser) for _ in range(3)] == [0, 0, 1]
    assert (row(missed).state, Bookmark.objects.count()) == ("available", 1)
