"""A stalled workflow's count, its link, and what "Cancel waiting jobs" cancels."""

import html
import random
import re

import pytest

from jobs import cancel, prepare
from jobs.admin.actions import bulk
from jobs.admin.queries.selection import Selection
from jobs.models import Dependency, Job
from jobs.reports import held_up, workflows
from jobs.reports.held_up import HeldUp, count_held_up
from jobs.reports.status import Status
from jobs.reports.text import status_as_text
from tests.jobs.admin.conftest import LIST, OVERVIEW, follow_link, listed, submit_form, words
from tests.jobs.admin.rows import make_dependent, make_job, make_jobs
from tests.jobs.admin.tasks import sign_in
from tests.jobs.admin.workflow_rows import analyse, link, make_chain, make_waiting, rows_read
from tests.jobs.steps.helpers import run
from tests.jobs.steps.tasks import double


def ask_to_cancel(client):
    url = html.unescape(re.search(r'formaction="(.*?)"', client.get(OVERVIEW).text)[1])
    return client.post(url, {"action": "cancel-all", "next": OVERVIEW})


def ids_in(state):
    return set(Job.objects.filter(state=state).values_list("id", flat=True))


def test_a_chain_counts_in_the_table_the_problem_and_the_command(viewer):
    failed = make_job("failed")
    make_dependent(make_dependent(make_dependent(failed)))
    page = viewer.get(OVERVIEW)
    assert f"{failed.id} 3 jobs" in words(page, "stalled")
    assert f'href="{LIST}{failed.id}/workflow/"' in page.text
    sentence = "A workflow is stalled: 1 job has failed, and holds up 3 more."
    assert sentence in words(page, "health")
    assert sentence in status_as_text(Status())


@pytest.mark.parametrize("batch", [1, 1000])
def test_all_held_up_jobs_count_and_those_that_need_the_failed_one_get_cancelled(
    operator, start, monkeypatch, batch
):
    monkeypatch.setattr(bulk, "BATCH_SIZE", batch)
    failed = sign_in.enqueue("ann", "x")
    left, right = (prepare(double, n).after(failed) for n in (1, 2))
    join = prepare(double, 3).after(left, right).enqueue()
    clean_up = prepare(double, 4).after(join, always=True).enqueue()
    prepare(double, 5).after(prepare(double, 6).after(failed, always=True)).enqueue()
    start(lambda job: job.wait_for_jobs("pack", [join]))
    run()
    waiting = ids_in("waiting")
    overview = operator.get(OVERVIEW)
    assert f"{failed.id} 5 jobs" in words(overview, "stalled")
    assert set(listed(follow_link(operator, overview, "held_up_by"))) == waiting
    question = ask_to_cancel(operator)
    assert "Cancel 3 jobs?" in words(question)
    assert "Cancelled 3 jobs." in words(submit_form(operator, question, follow=True))
    assert Status().stalled_workflows == []
    run()
    assert len(ids_in("cancelled")) == 3
    assert not ids_in("waiting")
    clean_up.refresh()
    assert clean_up.return_value == 8


def test_a_job_behind_two_failed_jobs_counts_for_each_but_once_in_all(db):
    first, second = make_job("failed"), make_job("failed")
    make_dependent(make_dependent(make_dependent(first), second))
    status = Status()
    counts = [(each.upstream_id, each.held_up) for each in status.stalled_workflows]
    assert counts == [(first.id, HeldUp(3)), (second.id, HeldUp(2))]
    assert "2 jobs have failed, and hold up 3 more." in status.problems[-1].text


def test_the_problem_also_counts_for_the_failed_jobs_that_are_not_listed(db, monkeypatch):
    link(zip(make_jobs(12, "failed"), make_waiting(12), strict=True))
    assert "12 jobs have failed, and hold up 12 more." in Status().problems[-1].text
    monkeypatch.setattr(workflows, "FAILED_JOBS_COUNTED", 11)
    assert "12 jobs have failed, and hold up at least 11 more." in Status().problems[-1].text


@pytest.mark.parametrize("seed", range(10))
def test_the_count_and_the_filter_agree_with_a_model(db, seed):
    chance = random.Random(seed)
    failed = make_job("failed")
    jobs, expected = [failed], set()
    for _ in range(30):
        state = chance.choice(["waiting"] * 9 + ["completed", "cancelled", "failed"])
        job = make_job(state, blocked=chance.random() < 0.9)
        for upstream in chance.sample(jobs, min(len(jobs), 3)):
            always, met = chance.random() < 0.3, chance.random() < 0.15
            Dependency.objects.create(job=job, upstream=upstream, always=always, met=met)
            holds = upstream.id in expected or (upstream is failed and not always)
            if holds and not met and state == "waiting" and job.blocked:
                expected.add(job.id)
        jobs.append(job)
    assert count_held_up([[failed.id]]) == [HeldUp(len(expected))]
    assert set(Selection(held_up_by=failed.id).newest(100).ids) == expected


def test_past_the_bound_the_count_says_at_least_and_the_confirmation_is_exact(
    operator, monkeypatch
):
    monkeypatch.setattr(held_up, "MAX_FOLLOWED", 120)
    make_chain(make_job("failed"), 150)
    page = operator.get(OVERVIEW)
    assert "at least 120 jobs" in words(page, "stalled")
    assert "holds up at least 120 more." in words(page, "health")
    assert "Cancel 150 jobs?" in words(ask_to_cancel(operator))


def test_a_wide_workflow_is_stalled_until_its_last_job_is_cancelled(db, monkeypatch):
    monkeypatch.setattr(workflows, "WIDE_FROM", 3)
    failed, dependents = make_job("failed"), make_waiting(4)
    link((failed, job) for job in dependents)
    for left, job in zip((4, 3, 2, 1), dependents, strict=True):
        [stalled] = Status().stalled_workflows
        assert (stalled.held_up, stalled.total) == (HeldUp(left), 1)
        cancel(job.id)
    assert Status().stalled_workflows == []


def test_counting_is_bounded_even_where_every_job_waits_for_every_other(db, monkeypatch):
    monkeypatch.setattr(held_up, "MAX_FOLLOWED", 200)
    failed, first, second = make_job("failed"), make_waiting(60), make_waiting(60)
    link([(failed, job) for job in first] + [(a, b) for a in first for b in second])
    assert rows_read(lambda: count_held_up([[failed.id]])) < 1000


def test_the_filter_does_not_scan_the_dependencies_for_each_job_of_a_fan_out(db):
    failed = make_job("failed")
    link((failed, job) for job in make_waiting(1000))
    analyse()
    assert rows_read(lambda: Selection(held_up_by=failed.id).page(50)) < 10_000
