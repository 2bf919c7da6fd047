import json
import re
from io import StringIO

import pytest
from django.contrib.admin.models import LogEntry
from django.core.management import call_command

from jobs import control, pause, resume
from jobs.models import Job, TaskPause
from jobs.reports import due_jobs, paused_tasks, queues
from jobs.reports.status import Status
from jobs.views.metrics import QueueCollector
from jobs.worker.leader.pauses import Pauses
from tests.jobs.admin.conftest import LIST, OVERVIEW, follow_link, listed, page_of, words
from tests.jobs.admin.rows import TASK, ago, make_dependent, make_job, make_jobs, make_worker
from tests.jobs.claims import run_pass

pytestmark = pytest.mark.django_db

ACT = f"{LIST}task/"
OTHER = "shop.tasks.other"


def jobs_command(*arguments):
    call_command("jobs", *arguments, stdout=(output := StringIO()))
    return output.getvalue()


def test_a_task_is_paused_and_resumed_and_both_are_logged(operator):
    job, failed = make_job(), make_job("failed")
    for page in (page_of(job), page_of(failed), OVERVIEW):
        assert f'aria-label="Pause task {TASK}"' in operator.get(page).text
    overview = operator.post(ACT, {"action": "pause", "task": TASK}, follow=True)
    row = rf"{TASK} by operator (just now|\d+ s ago) 1 Resume task"
    assert re.search(row, words(overview, "paused-tasks"))
    assert f"{TASK} paused" in words(overview, "failures")
    for page in (page_of(job), page_of(failed), OVERVIEW):
        assert f'aria-label="Pause task {TASK}"' not in operator.get(page).text
    overview = operator.post(ACT, {"action": "resume", "task": TASK}, follow=True)
    assert "Paused tasks" not in words(overview)
    assert not TaskPause.objects.exists()
    entries = LogEntry.objects.order_by("id").values_list("user__username", "object_repr")
    assert list(entries) == [
        ("operator", f"Paused task {TASK}"),
        ("operator", f"Resumed task {TASK}"),
    ]


def test_a_viewer_sees_the_pause_and_can_change_nothing(viewer):
    job = make_job("failed")
    pause(task=TASK)
    assert "by application code" in words(viewer.get(OVERVIEW), "paused-tasks")
    assert ACT not in viewer.get(OVERVIEW).text + viewer.get(page_of(job)).text
    assert viewer.post(ACT, {"action": "resume", "task": TASK}).status_code == 403
    assert TaskPause.objects.exists()


@pytest.mark.parametrize(
    ("action", "task", "status"),
    [
        ("pause", "no.such.task", 302),
        ("pause", "", 302),
        ("pause", "a\0b", 400),
        ("x", TASK, 400),
        ("pause", "not a path", 400),
    ],
)
def test_a_bad_form_pauses_nothing(operator, action, task, status):
    make_job(), make_job(task="not a path")
    assert operator.post(ACT, {"action": action, "task": task}).status_code == status
    assert not TaskPause.objects.exists()
    assert not LogEntry.objects.exists()


@pytest.mark.parametrize("marked", [False, True])
def test_the_jobs_of_a_paused_task_are_no_backlog_and_raise_no_alarm(viewer, marked):
    make_worker(queues=["elsewhere"])
    due = make_jobs(3, at=ago(hours=2)) + make_jobs(2, "waiting", limit_key="k", at=ago(hours=3))
    make_dependent(make_job("scheduled"))
    pause(task=TASK)
    if marked:
        assert run_pass(Pauses) == 5
    status = Status()
    queue = status.queues[0]
    assert (queue.backlog.value, queue.waiting_for_limit.value, queue.oldest_wait) == (0, 0, 0)
    assert [problem.text for problem in status.problems] == [
        f"The task {TASK} is paused. 5 jobs are waiting for it to be resumed."
    ]
    assert "every job that could start has a worker" in jobs_command("check")
    in_list = follow_link(viewer, viewer.get(OVERVIEW), "paused_task")
    assert set(listed(in_list)) == {job.id for job in due}


def test_other_jobs_behind_those_of_a_paused_task_still_raise_the_alarm():
    make_worker(queues=["elsewhere"])
    make_jobs(3, at=ago(hours=20))
    make_job(task=OTHER, at=ago(hours=12))
    pause(task=TASK)
    [problem] = Status().critical_problems
    assert problem.text.endswith("1 job is due, and has waited 12 h.")


def test_a_job_that_is_still_marked_after_a_resume_does_not_wait_for_its_limit():
    make_job("waiting", limit_key="k")
    pause(task=TASK)
    run_pass(Pauses)
    resume(task=TASK)
    assert Job.objects.get().paused
    assert not Status().queues[0].waiting_for_limit


@pytest.mark.parametrize("marked", [False, True])
def test_many_jobs_are_counted_from_a_sample(monkeypatch, marked):
    for module in (queues, due_jobs, paused_tasks):
        monkeypatch.setattr(module, "EXACT_UP_TO", 5)
        monkeypatch.setattr(module, "sample_percent", lambda: 99.999)
    monkeypatch.setattr(due_jobs, "FIRST_JOBS_READ", 2)
    make_jobs(30), make_jobs(10, task=OTHER)
    make_jobs(20, "waiting", limit_key="k"), make_jobs(40, "waiting", limit_key="k", task=OTHER)
    make_jobs(3, "waiting", limit_key="j", task=OTHER, queue="small")
    pause(task=TASK)
    if marked:
        run_pass(Pauses)
    status = Status()
    large, small = status.queues
    counts = [large.could_start, large.waiting_for_limit, status.paused_tasks[0].waiting]
    assert [(count.value, count.exact) for count in counts] == [
        (10, False),
        (40, False),
        (50, False),
    ]
    assert str(small.backlog) == "3"


def test_the_status_and_the_metrics_name_a_paused_task_that_has_no_jobs():
    make_worker()
    control.pause_task_as(TASK, "ann")
    assert Status().problems == []
    TaskPause.objects.update(paused_at=ago(hours=12))
    assert f"{TASK} ann 12 h ago 0" in " ".join(jobs_command("status").split())
    [task] = json.loads(jobs_command("status", "--json"))["paused_tasks"]
    assert task.items() >= {"task": TASK, "paused_by": "ann", "waiting": 0}.items()
    [metric] = [each for each in QueueCollector().collect() if each.name == "jobs_task_paused"]
    assert [(sample.labels, sample.value) for sample in metric.samples] == [({"task": TASK}, 1)]


def test_a_pause_covers_the_jobs_under_a_tasks_old_name(operator):
    old = make_job(task="shop.tasks.old")
    TaskPause.objects.create(task=TASK, paths=[old.task, TASK], paused_by="", paused_at=ago())
    assert listed(follow_link(operator, operator.get(OVERVIEW), "paused_task")) == [old.id]
    assert "until its task" in words(operator.get(page_of(old)), "waiting")
    operator.post(ACT, {"action": "resume", "task": old.task})
    assert not TaskPause.objects.exists()
