"""What a button or a command says when the jobs that it has set going cannot start."""

from datetime import timedelta
from io import StringIO

import pytest
from django.core.management import call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext

from jobs import pause, prepare, schedule, task
from jobs.admin.actions import bulk
from jobs.models import Hold, Job, Schedule, StoredSchedule, Worker
from jobs.reports.obstacles import Obstacles
from jobs.worker.leader.pauses import Pauses
from jobs.worker.leader.stored_schedules import StoredSchedules
from tests.jobs.admin.conftest import BULK, LIST, hourly, submit_form, words
from tests.jobs.admin.rows import (
    TASK,
    ago,
    make_dependent,
    make_job,
    make_jobs,
    make_step,
    make_worker,
)
from tests.jobs.admin.tasks import charge, notify
from tests.jobs.claims import run_pass

pytestmark = pytest.mark.django_db

LIMIT = {"limit_key": "k", "max_running": 1}
STORED = f"{LIST}stored-schedule/?name=acme"


@pytest.fixture(autouse=True)
def worker(db):
    return make_worker(queues=["default"])


def said(response):
    [message] = response.context["messages"]
    return f"{message.level_tag}: {message}"


def press(client, url, action, **fields):
    return said(client.post(url, {"action": action, "next": LIST, **fields}, follow=True))


def retry(client, job, **fields):
    return press(client, f"{LIST}{job.id}/act/", "retry", **fields)


def hold(key="k"):
    Hold.objects.create(limit_key=key, expires_at=ago(hours=-2))


OBSTACLES = {
    "its queue, paused by": lambda: pause("default"),
    "its task, paused by": lambda: pause(task=TASK),
    "no live worker takes": lambda: Worker.objects.update(queues=["other"]),
    "no live worker": lambda: Worker.objects.update(stopping=True),
    "does not end that hold": hold,
    "its limit allows 1 at once": lambda: make_job("running", **LIMIT),
}


@pytest.mark.parametrize("state", ["failed", "scheduled"])
@pytest.mark.parametrize("obstacle", OBSTACLES)
def test_retry_and_run_now_name_what_the_job_waits_for(operator, state, obstacle):
    assert retry(operator, make_job(state, **LIMIT)).startswith("success: The job will run")
    OBSTACLES[obstacle]()
    text = retry(operator, make_job(state, run_at=ago(hours=-1), **LIMIT))
    assert text.startswith("warning") and obstacle in text
    assert "will run" not in text


@pytest.mark.parametrize(
    ("upstream", "ending"),
    [
        ("running", "waiting for 1 upstream job."),
        ("failed", "must be retried before it can start."),
        ("cancelled", "Retry that one first, if it still exists."),
    ],
)
def test_a_retried_dependent_job_says_how_its_upstream_job_stands(operator, upstream, ending):
    job = make_dependent(make_job(upstream))
    Job.objects.filter(id=job.id).update(state="cancelled", finished_at=ago(hours=1))
    assert retry(operator, job).endswith(ending)


def test_the_button_and_the_page_both_see_a_failed_job_that_is_further_up(operator):
    job = make_dependent(make_dependent(make_dependent(make_job("failed"))))
    Job.objects.filter(id=job.id).update(state="cancelled", finished_at=ago(hours=1))
    assert "A failed job holds it up" in retry(operator, job)
    assert "A failed job holds it up" in words(operator.get(f"{LIST}{job.id}/change/"))


def test_ending_a_sleep_and_sending_an_event_name_the_pause(operator):
    sleeper = make_job("scheduled", run_at=ago(hours=-1), step_kind="sleep", step_name="nap")
    make_step(sleeper, "nap", kind="sleep", due_at=sleeper.run_at)
    listener = make_job("waiting", blocked=True, step_kind="event", step_name="news")
    wait = make_step(listener, "news", kind="event")
    pause("default")
    assert "sleep was ended. This job cannot start until its queue" in retry(operator, sleeper)
    text = press(operator, f"{LIST}{listener.id}/event/{wait.id}/", "")
    assert "was sent. This job cannot start until its queue" in text


@pytest.mark.parametrize("jobs_per_request", [100, 2])
def test_a_bulk_retry_counts_the_jobs_that_cannot_start(operator, monkeypatch, jobs_per_request):
    monkeypatch.setattr(bulk, "MAX_JOBS_PER_REQUEST", jobs_per_request)
    make_jobs(4, "failed", queue="emails"), make_jobs(3, "failed", queue="reports")
    make_jobs(2, "failed", **LIMIT), make_job("failed", task="shop.tasks.add"), make_job("failed")
    pause("emails"), pause(task="shop.tasks.add"), hold()
    page = operator.post(BULK, {"action": "retry-all", "next": LIST})
    while page.wsgi_request.path == BULK:
        page = submit_form(operator, page, follow=True)
    assert said(page) == (
        "warning: Retried 11 jobs. "
        "4 jobs cannot start until the paused queue emails is resumed. "
        "3 jobs cannot start, because no live worker takes jobs from the reports queue. "
        "2 jobs are waiting for holds on their limit keys to end. "
        "1 job cannot start until the paused task shop.tasks.add is resumed."
    )


def test_a_bulk_retry_names_only_the_commonest_obstacles(operator):
    for number in range(8):
        make_job("failed", queue=f"queue{number}")
    text = press(operator, BULK, "retry-all", before="f" * 32)
    assert text.count("no live worker") == 5
    assert text.endswith("something else: 3.")


@pytest.mark.parametrize("counts", ["[1]", '{"hold:": "1"}', "{"])
def test_a_bulk_action_refuses_counts_that_it_has_not_written(operator, counts):
    fields = {"action": "retry-all", "before": "f" * 32, "obstacles": counts}
    assert operator.post(BULK, fields).status_code == 400


def test_counting_takes_as_many_queries_for_many_keys_as_for_one():
    def queries(jobs):
        with CaptureQueriesContext(connection) as captured:
            Obstacles().count(job.id for job in jobs)
        return len(captured)

    jobs = [make_job(limit_key=f"k{n}", max_running=1, queue=f"q{n}") for n in range(20)]
    assert queries(jobs) == queries(jobs[:1])


def test_resume_says_what_else_is_in_the_way(operator):
    def resume(what, name):
        return press(operator, f"{LIST}{what}/", "resume", **{what: name})

    make_job(queue="emails")
    pause("emails"), pause(task=TASK), run_pass(Pauses)
    assert "emails queue can start, because that queue is paused" in resume("task", TASK)
    assert "emails queue can start, because no live worker" in resume("queue", "emails")
    assert resume("queue", "default") == "success: The default queue is no longer paused."


class TestSchedules:
    @pytest.fixture(params=["recurring", "stored"])
    def button(self, request, operator, schedules):
        """Presses a button of a schedule whose task has a limit."""
        limited = task(every=timedelta(hours=1), max_running=1)(hourly)
        path = limited.module_path
        Schedule.objects.create(task=path, next_at=ago(hours=-1))
        schedule("acme", prepare(limited), every=3600)
        url = STORED if request.param == "stored" else f"{LIST}schedule/"

        def button(action="run"):
            return press(operator, url, action, task=path)

        button.task = limited
        return button

    def give_job(self, button, **fields):
        job_id = button.task.enqueue().id
        Job.objects.filter(id=job_id).update(started_at=ago(hours=1), **fields)
        for model in (Schedule, StoredSchedule):
            model.objects.update(job_id=job_id)
        return Job.objects.get(id=job_id)

    def test_run_now_and_resume_name_a_pause_and_a_missing_worker_or_leader(self, button):
        assert button().endswith("will run now.")
        assert button("resume").endswith("is no longer paused.")
        Worker.objects.update(queues=["other"])
        assert all("no live worker takes" in button(action) for action in ("run", "resume"))
        pause(task=button.task)
        assert "its task, paused by" in button()
        assert "that task is paused" in button("resume")
        Worker.objects.all().delete()
        for text in (button(), button("resume")):
            assert "no leader" in text and "that task is paused" in text

    def test_run_now_ends_a_snooze_but_not_its_hold(self, button):
        job = self.give_job(button, state="scheduled", run_at=ago(hours=-3))
        assert button().endswith("will run now.")
        hold(job.limit_key)
        text = button()
        assert "Its unfinished job stands for this run. This job is waiting for a hold" in text
        assert "will run now" not in text

    def test_run_now_waits_for_the_running_job(self, button):
        self.give_job(button, state="running", claim=1)
        assert "previous job is still running" in button()

    def test_a_hold_on_the_new_jobs_key_is_foreseen(self, operator):
        charge.enqueue("acme")
        hold(Job.objects.get().limit_key)
        for account, expected in [("globex", "will run now"), ("acme", "waiting for a hold")]:
            schedule("acme", prepare(charge, account), every=3600)
            assert expected in press(operator, STORED, "run")

    def test_a_schedule_that_cannot_tick_is_not_promised_to_run(self, operator):
        schedule("acme", prepare(charge, "acme"), every=3600)
        StoredSchedule.objects.update(arguments="[[],{}]")
        assert "keys cannot be worked out" in press(operator, STORED, "run")
        run_pass(StoredSchedules)
        assert "is broken" in press(operator, STORED, "run")
        schedule("acme", prepare(notify), every=3600)
        StoredSchedule.objects.update(task="gone.task")
        assert "cannot import its task" in press(operator, STORED, "run")


def test_the_commands_warn_on_standard_error():
    def jobs(*arguments):
        output, errors = StringIO(), StringIO()
        call_command("jobs", *map(str, arguments), stdout=output, stderr=errors)
        return output.getvalue(), errors.getvalue()

    free, held = make_job("failed"), make_job("failed", queue="emails")
    pause("emails"), pause(task=notify)
    assert jobs("resume", "--task", TASK)[1] == ""
    output, errors = jobs("retry", free.id, held.id)
    assert output == f"{free.id} retried\n{held.id} retried\n"
    [warning] = errors.splitlines()
    assert warning.startswith(f"Warning: {held.id}: This job cannot start until its queue")
    assert "no live worker takes it" in jobs("resume", "emails")[1]
    pause("default"), pause(task=notify)
    assert "that queue is paused" in jobs("resume", "--task", TASK)[1]
