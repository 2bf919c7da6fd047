"""Outcomes on their way to the database, and the comparison with what a poll reports."""

import math

import pytest

from jobs.models import Job
from jobs.store import claiming
from jobs.store.connection import CallerConnection
from jobs.store.polling import WorkerPoll
from jobs.worker.supervisor.outcome_buffer import OutcomeBuffer
from jobs.worker.supervisor.reconcile import reconcile
from tests.jobs.supervisor.rows import ended_job, job_row
from tests.project import tasks


def buffer_of(*jobs):
    buffer = OutcomeBuffer()
    for job in jobs:
        buffer.add(job)
    return buffer


def ids(batch):
    return [outcome["id"] for outcome in batch]


def poll_with(*running_jobs):
    return WorkerPoll(**dict.fromkeys(WorkerPoll._fields) | {"running_jobs": list(running_jobs)})


def test_an_outcome_is_offered_again_until_it_is_known_to_be_written():
    buffer = buffer_of(ended_job("a"), ended_job("b"))
    assert ids(buffer.next_batch(1, now=0)) == ids(buffer.next_batch(1, now=0)) == ["a"]
    buffer.pop_written(("a", 1)), buffer.pop_written(("b", 1))
    assert (bool(buffer), buffer.retry_at) == (False, math.inf)


def test_an_outcome_whose_row_was_locked_is_put_off_and_holds_up_no_other():
    buffer = buffer_of(ended_job("locked"))
    buffer.put_off_unwritten(buffer.next_batch(10, now=0), now=0)
    assert (bool(buffer), buffer.retry_at) == (True, 0.2)
    buffer.add(ended_job("other"))
    assert ids(buffer.next_batch(10, now=0.1)) == ["other"]
    assert ids(buffer.next_batch(10, now=0.2)) == ["other", "locked"]


def test_large_results_are_spread_over_several_statements():
    buffer = buffer_of(*(ended_job(str(n), result="x" * 2**20) for n in range(20)))
    assert len(buffer.next_batch(200, now=0)) == 9


def test_the_outcome_of_a_job_that_was_rescued_is_never_offered():
    job = ended_job("a")
    job.stop.force("lost", now=0)
    assert not buffer_of(job)


def test_a_poll_stops_the_jobs_that_were_cancelled_or_rescued_and_no_others(stage):
    process = stage.start(slots=3)
    stage.pool.run([job_row("fine"), job_row("cancelled"), job_row("rescued")])
    poll = poll_with(("fine", 1, False, False), ("cancelled", 1, True, False))
    for _ in range(2):
        assert not reconcile(None, poll, stage.pool, OutcomeBuffer())
    assert process.stops == [("cancelled", "cancel", False), ("rescued", "lost", False)]


def test_a_poll_drops_an_outcome_whose_job_is_no_longer_running(stage):
    stage.start()
    buffer = buffer_of(ended_job("still ours"), ended_job("gone"))
    reconcile(None, poll_with(("still ours", 1, False, False)), stage.pool, buffer)
    assert ids(buffer.next_batch(10, now=0)) == ["still ours"]


@pytest.mark.django_db
def test_a_poll_hands_back_a_job_whose_claim_never_arrived(stage):
    stage.start()
    db = CallerConnection()
    job = claiming.claim_one(db, tasks.echo.enqueue().id, "me")
    assert reconcile(db, poll_with((job.id, job.claim, False, False)), stage.pool, OutcomeBuffer())
    assert Job.objects.values_list("state", "attempt", "kept_attempts").get() == (
        "available",
        0,
        None,
    )
