"""What each way of ending an attempt does to its job, without a worker."""

from datetime import timedelta

import pytest

import jobs
from jobs.attempt import outcomes
from jobs.attempt.policy import AttemptPolicy
from jobs.conf.options import Options
from jobs.definition.options import NO_OPTIONS, TaskOptions
from jobs.store import claiming, finishing
from jobs.store.connection import CallerConnection
from tests.jobs.supervisor.rows import job_row
from tests.project import tasks

OPTIONS = Options(max_attempts=3, max_auto_retries=2)
POLICY = AttemptPolicy.of(NO_OPTIONS, OPTIONS)
ENDINGS = {
    "returns": lambda job: outcomes.completed(job, "null"),
    "raises": lambda job: outcomes.raised(job, ValueError(), NO_OPTIONS, OPTIONS),
    "snoozes": lambda job: outcomes.raised(job, jobs.Snooze(60), NO_OPTIONS, OPTIONS),
    "times out": lambda job: outcomes.stopped(job, "timeout", POLICY, None),
    "is cut off": lambda job: outcomes.stopped(job, "shutdown", POLICY, None),
    "crashes": lambda job: outcomes.abandoned(job, "It died.", OPTIONS),
}


@pytest.mark.parametrize("how", ["raises", "times out"])
def test_errors_and_timeouts_are_retried_by_the_same_rule(how):
    first, second, third = (ENDINGS[how](job_row(failures=n)) for n in range(3))
    assert [each["state"] for each in (first, second, third)] == ["retryable"] * 2 + ["failed"]
    assert 0.9 <= first["delay"] <= 1.1
    assert 14.4 <= second["delay"] <= 17.6


def test_a_backoff_function_is_not_asked_after_the_last_attempt():
    asked = []
    options = TaskOptions(backoff=lambda failures, error: asked.append(failures) or timedelta(0))
    rows = [job_row(failures=n) for n in range(3)]
    states = [outcomes.raised(row, ValueError(), options, OPTIONS)["state"] for row in rows]
    assert (states, asked) == (["available", "available", "failed"], [1, 2])


def test_a_job_that_keeps_crashing_has_its_last_rerun_alone_and_then_fails():
    ends = [ENDINGS["crashes"](job_row(abandons=n)) for n in range(3)]
    assert [each["state"] for each in ends] == ["available", "available", "failed"]
    assert [each["suspect"] for each in ends[:2]] == [False, True]


@pytest.mark.django_db
@pytest.mark.parametrize("how", ENDINGS)
def test_a_cancel_wins_over_every_ending_but_completion(how):
    db = CallerConnection()
    job = claiming.claim_one(db, tasks.echo.enqueue().id, "me")
    jobs.cancel(job.id)
    [(_, _, state, _)] = finishing.finish(db, [ENDINGS[how](job)])
    assert state == ("completed" if how == "returns" else "cancelled")
