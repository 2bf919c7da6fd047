"""The jobs and the schedule of a task that was renamed, with `aliases`, are still one task's."""

from datetime import timedelta

import pytest
from django.utils import timezone

import jobs
from jobs import control
from jobs.definition import registry
from jobs.enqueuing.callers import enqueue_for_caller
from jobs.models import Job, Schedule, Start
from jobs.reports.schedules import read_schedules
from jobs.store import claiming, workers
from jobs.store.connection import CallerConnection
from jobs.store.limits import admission
from jobs.testing import run_jobs
from tests.jobs.test_schedules import HOUR, lead, time_passes

pytestmark = pytest.mark.django_db


def first(account="acme"):
    pass


def second(account="acme"):
    pass


def third(account="acme", added=None):
    pass


@pytest.fixture
def deploy(monkeypatch):
    """Makes the code have this one task. The functions after it are its aliases."""

    def deploy(function, *former, **options):
        for name in ("_tasks", "_options", "_paths_by_alias"):
            monkeypatch.setattr(registry, name, {})
        aliases = [f"{__name__}.{each.__name__}" for each in former]
        return jobs.task(aliases=aliases, **options)(function)

    return deploy


def start_what_the_limits_allow():
    db = CallerConnection()
    workers.heartbeat(db, workers.WorkerIdentity("me", "host", 1, None, 9, 1), 60, stopping=False)
    keys = dict.fromkeys(Job.objects.values_list("limit_key", flat=True), 9)
    request = claiming.ClaimRequest("me", None, 1)
    return len(admission.claim_and_rebalance(db, keys, request).claimed)


# The code that enqueues first, and the code that enqueues next.
DEPLOYS = {
    "a rename": [(first,), (second, first)],
    "old code during the deploy": [(second, first), (first,)],
    "a second rename": [(second, first), (third, first, second)],
    "old code during the second deploy": [(third, first, second), (second, first)],
    "a job from before both": [(first,), (third, first, second)],
    "aliases in another order": [(second, first), (third, second, first)],
    "a job under the new name's own key": [(second,), (second, first)],
}


@pytest.mark.parametrize("case", DEPLOYS)
def test_jobs_under_two_names_are_duplicates(deploy, case):
    ids = [deploy(*code, unique=True).enqueue("a").id for code in DEPLOYS[case]]
    assert ids[0] == ids[1]
    assert deploy(*DEPLOYS[case][1], unique=True).enqueue("b").id != ids[0]


@pytest.mark.parametrize("case", DEPLOYS)
@pytest.mark.parametrize("limit", [{"max_running": 1}, {"rate_limit": "1/h"}], ids=str)
def test_jobs_under_two_names_share_their_limit(deploy, case, limit):
    for code in DEPLOYS[case]:
        task = deploy(*code, **limit, limit_key=lambda account: account)
        jobs.enqueue_many(jobs.prepare(task, account) for account in "ab")
    assert start_what_the_limits_allow() == 2


def test_a_start_under_another_names_key_still_counts_when_its_job_has_gone(deploy):
    deploy(second, rate_limit="1/h").enqueue()
    Start.objects.create(limit_key=Job.objects.get().limit_key, expires_at=timezone.now() + HOUR)
    Job.objects.all().delete()
    deploy(second, first, rate_limit="1/h").enqueue()
    assert start_what_the_limits_allow() == 0


def test_callers_over_http_share_no_job_across_a_rename(deploy):
    ours = enqueue_for_caller(deploy(first, unique=True), [], {}, "us")
    task = deploy(second, first, unique=True)
    assert (
        enqueue_for_caller(task, [], {}, "us").id
        == ours.id
        != enqueue_for_caller(task, [], {}, "them").id
    )


def test_a_renamed_schedule_keeps_its_unfinished_job_and_its_next_tick(deploy):
    deploy(first, every=HOUR), lead()
    before = Schedule.objects.values("job_id", "next_at").get()
    task = deploy(second, first, every=HOUR)
    assert lead() == 1
    assert Schedule.objects.values("task", *before).get() == before | {"task": task.module_path}
    time_passes(HOUR)
    assert (lead(), len(run_jobs())) == (1, 1)


def test_a_renamed_schedule_stays_paused(deploy):
    control.pause_schedule(deploy(first, every=HOUR).module_path, "the operator")
    deploy(second, first, every=HOUR)
    assert read_schedules()[0].row.paused_by == "the operator"
    assert lead() == 0
    deploy(second, every=HOUR)
    assert lead() == 0, "the alias can go"


def test_the_new_codes_buttons_reach_a_leader_that_still_has_the_old_name(deploy):
    deploy(first, every=HOUR), lead(), run_jobs()
    control.run_schedule(deploy(second, first, every=HOUR).module_path)
    deploy(first, every=HOUR)
    assert lead() == 2


def test_a_schedule_that_already_has_a_row_under_its_new_name_keeps_that(deploy):
    control.pause_schedule(deploy(first, every=HOUR).module_path, "the operator")
    deploy(second, every=timedelta(hours=2)), lead(), run_jobs(), time_passes(2 * HOUR)
    deploy(second, first, every=timedelta(hours=2))
    assert lead() == 2
