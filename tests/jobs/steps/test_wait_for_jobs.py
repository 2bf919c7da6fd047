from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone

import jobs
from jobs import PermanentError, prepare, send_event
from jobs.attempt import outcomes
from jobs.attempt.steps import journal
from jobs.models import Job
from jobs.store import claiming, finishing
from jobs.store.connection import CallerConnection
from jobs.testing import enqueued, run_jobs
from tests.jobs.steps.helpers import fail_first, row, run, value
from tests.jobs.steps.tasks import double, family, listen, play, play_once, unique_double
from tests.jobs.test_backend import PACKAGE

DAY = 86_400


def values(results):
    return [each.return_value for each in results]


def states(task):
    return sorted(Job.objects.filter(task=task.module_path).values_list("state", flat=True))


def test_the_jobs_are_enqueued_once_and_their_results_come_in_order(start):
    earlier = double.enqueue(50)

    def work(job):
        same = prepare(double, 1)
        found = job.wait_for_jobs("all", [prepare(double, 3), earlier, same, same])
        job.sleep("nap", DAY)
        return [values(found), [each.args for each in found], job.upstream]

    result = start(work)
    assert len(run_jobs(include_scheduled=True)) == 4
    assert value(result) == [[6, 100, 2, 2], [[3], [50], [1], [1]], []]
    assert (Job.objects.count(), row(result).attempt) == (4, 1)


def test_children_may_have_children(db):
    result = family.enqueue(3)
    run_jobs()
    assert value(result) == Job.objects.count() == 15


def test_a_later_wait_does_not_enqueue_an_earlier_ones_job_again(start):
    def work(job):
        first = prepare(double, 1)
        job.wait_for_jobs("first", [first])
        return values(job.wait_for_jobs("second", [prepare(double, 2).after(first)]))

    result = start(work)
    run_jobs()
    assert (value(result), Job.objects.count()) == ([4], 3)


def test_nothing_is_enqueued_or_recorded_if_one_job_is_bad(start):
    result = start(lambda job: job.wait_for_jobs("all", [prepare(double, 1), prepare(double)]))
    run()
    assert (row(result).error_type, Job.objects.count()) == ("builtins.TypeError", 1)


def test_a_failed_child_fails_its_parent_once_all_have_finished_and_retry_mends_both(start, script):
    flaky = script(fail_first(then="mended"))
    children = lambda: [prepare(play_once, flaky), prepare(listen)]  # noqa: E731
    middle = script(lambda job: values(job.wait_for_jobs("all", children())))
    result = start(lambda job: values(job.wait_for_jobs("one", [prepare(play, middle)])))
    run()
    assert states(play) == ["waiting", "waiting"]
    send_event(enqueued(listen)[0], "news", "heard")
    run()
    assert states(play) == ["failed", "failed"]
    assert "1 of the 1 jobs of 'one' did not complete" in row(result).error_message

    assert jobs.retry(result)
    run_jobs()
    assert (value(result), Job.objects.count()) == ([["mended", "heard"]], 4)


def test_always_returns_the_failures_and_every_attempt_sees_the_same(start, script):
    flaky, seen = script(fail_first(then="mended")), []

    def work(job):
        bad, good = job.wait_for_jobs("all", [prepare(play_once, flaky), prepare(double, 2)], True)
        seen.append((bad.status, [e.exception_class for e in bad.errors], good.return_value))
        job.sleep("first", DAY)
        job.sleep("second", DAY)

    result = start(work)
    run()
    jobs.retry(Job.objects.get(state="failed").id)
    run_jobs()
    jobs.retry(result)
    run_jobs()
    Job.objects.exclude(id=result.id).delete()
    run_jobs(include_scheduled=True)
    assert seen == [("FAILED", [OSError], 4)] * 3


def test_a_child_that_is_retried_while_its_parent_waits_is_waited_for_again(start, script):
    flaky = fail_first()
    child = script(lambda job: flaky() or job.sleep("nap", DAY))
    runs = []

    def work(job):
        runs.append(1)
        job.wait_for_jobs("all", [prepare(play_once, child), prepare(listen)])

    result = start(work)
    run()
    jobs.retry(Job.objects.get(state="failed").id)
    send_event(enqueued(listen)[0], "news")
    run_jobs()
    assert row(result).state == "waiting"
    run_jobs(include_scheduled=True)
    assert (row(result).state, len(runs)) == ("completed", 3)


@pytest.mark.parametrize("always", [False, True])
def test_a_cancel_reaches_the_jobs_that_it_enqueued_and_retry_brings_them_back(
    start, script, always
):
    later = {"run_after": timezone.now() + timedelta(days=1)}
    stranger = double.using(**later).enqueue(1)
    middle = script(
        lambda job: values(job.wait_for_jobs("one", [prepare(double.using(**later), 2)]))
    )

    def work(job):
        chained = prepare(double, 4).after(prepare(double.using(**later), 0))
        unique = prepare(unique_double.using(**later), 3)
        return values(
            job.wait_for_jobs("all", [stranger, prepare(play, middle), unique, chained], always)
        )

    result = start(work)
    run_jobs()
    assert jobs.cancel(result)
    left = Job.objects.exclude(state="cancelled").values_list("id", flat=True)
    assert sorted(map(str, left)) == [stranger.id, enqueued(unique_double)[0].id]

    assert jobs.retry(result)
    run_jobs(include_scheduled=True)
    assert value(result) == [2, [4], 6, 8]


def test_a_job_that_has_been_cancelled_enqueues_no_children(start):
    result = start(
        lambda job: [jobs.cancel(job.id), job.wait_for_jobs("all", [prepare(double, 1)])]
    )
    run_jobs()
    assert (row(result).state, Job.objects.count()) == ("cancelled", 1)


def own_result(job):
    return play.get_result(job.id)


@pytest.mark.parametrize(
    "awaited",
    [
        own_result,
        lambda job: prepare(double, 1).after(own_result(job)),
        lambda job: prepare(double, 1).after(prepare(double, 2).after(own_result(job))),
    ],
)
def test_a_cycle_is_refused_and_enqueues_nothing(start, awaited):
    start(lambda job: job.wait_for_jobs("all", [awaited(job)]))
    with pytest.raises(PermanentError, match="cycle"):
        run_jobs()
    assert Job.objects.get().state == "failed"


def test_a_child_cannot_wait_for_its_parent(start, script):
    child = script(lambda job: job.wait_for_jobs("parent", [result]))
    result = start(lambda job: job.wait_for_jobs("child", [prepare(play, child)]))
    run()
    assert states(play) == ["failed", "failed"]
    assert "cycle" in Job.objects.exclude(id=result.id).get().error_message


def test_a_job_that_is_gone_or_of_another_backend_is_refused(start, settings):
    settings.TASKS = settings.TASKS | {
        "other": {"BACKEND": f"{PACKAGE}.backends.dummy.DummyBackend"}
    }
    with transaction.atomic():
        gone = double.enqueue(1)
        transaction.set_rollback(True)
    first = start(lambda job: job.wait_for_jobs("all", [gone]))
    second = start(
        lambda job: job.wait_for_jobs("all", [prepare(double.using(backend="other"), 1)])
    )
    run()
    assert "no longer exists" in row(first).error_message
    assert "uses the backend 'other'" in row(second).error_message


def test_the_results_count_toward_the_limit_for_all_values(start, script, monkeypatch):
    monkeypatch.setattr(journal, "MOST_BYTES", 3 * 2**20)
    large = script(lambda job: "a" * 10**6)
    fits = start(lambda job: len(job.wait_for_jobs("all", [prepare(play, large) for _ in "abc"])))
    too_large = start(lambda job: job.wait_for_jobs("all", [prepare(play, large) for _ in "abcd"]))
    run()
    assert value(fits) == 3
    assert "Keep large data" in row(too_large).error_message


@pytest.mark.parametrize("is_listed", [False, True])
def test_a_prepared_job_is_enqueued_once_however_it_is_named(start, is_listed):
    def work(job):
        shared = prepare(double, 0)
        first = [prepare(double, 1).after(shared), *[shared] * is_listed]
        job.wait_for_jobs("first", iter(first))
        job.wait_for_jobs("second", [prepare(double, 2).after(shared)])

    start(work)
    run_jobs()
    assert states(double) == ["completed"] * 3


def test_a_child_that_was_still_stopping_at_the_retry_is_brought_back(start):
    result = start(lambda job: values(job.wait_for_jobs("all", [prepare(listen)], always=True)))
    run_jobs()
    [child] = enqueued(listen)
    send_event(child, "news", "heard")
    running = claiming.claim_one(CallerConnection(), child.id, "worker")
    assert jobs.cancel(result)
    assert jobs.retry(result)
    finishing.finish(CallerConnection(), [outcomes.handed_back(running)])
    assert row(child).state == "cancelled"
    run_jobs()
    assert value(result) == ["heard"]


def test_a_cancel_spares_what_a_unique_job_waits_for(start):
    unique = lambda: prepare(unique_double, 1).after(prepare(listen))  # noqa: E731
    result = start(lambda job: job.wait_for_jobs("all", [unique()]))
    run_jobs()
    jobs.cancel(result)
    assert states(listen) == states(unique_double) == ["waiting"]


def test_results_count_by_their_own_size(start, script, monkeypatch):
    monkeypatch.setattr(journal, "MOST_BYTES", 250)
    quotes = script(lambda job: '"' * 50)
    result = start(lambda job: len(job.wait_for_jobs("all", [prepare(play, quotes) for _ in "ab"])))
    run_jobs()
    assert value(result) == 2
