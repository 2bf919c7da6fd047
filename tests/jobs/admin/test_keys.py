"""The pages of limits and of backlogs, and what a job's page says that the job is waiting for."""

import re
from datetime import timedelta

import pytest
from django.utils import timezone

from jobs import Snooze, pause, resume
from jobs.models import Dependency, Hold, Job, LimitKey, Start, TaskPause
from jobs.reports import backlogs, limits
from jobs.worker.leader.pauses import Pauses
from tests.jobs.admin import tasks
from tests.jobs.admin.conftest import (
    BULK,
    LIST,
    OVERVIEW,
    count_queries,
    follow_link,
    listed,
    page_of,
    submit_form,
    words,
)
from tests.jobs.admin.rows import TASK, ago, make_dependent, make_job, make_jobs, make_worker
from tests.jobs.claims import Claimant, run_pass

pytestmark = pytest.mark.django_db

LIMITS, BACKLOGS = f"{LIST}limits/", f"{LIST}backlogs/"
SECRET = "hunter2-xyzzy"


def hold(key, **span):
    Hold.objects.create(limit_key=key, expires_at=timezone.now() + timedelta(**span))


def add_starts(key, *minutes_left):
    Start.objects.bulk_create(
        Start(limit_key=key, expires_at=ago(minutes=-m)) for m in minutes_left
    )


def make_full_key(key, waiting, **fields):
    fields |= {"limit_key": key, "limit_label": f'["vendor","{key}"]', "max_running": 1}
    make_job("running", **fields)
    return make_jobs(waiting, "waiting", **fields)


class TestLimits:
    def test_a_key_at_its_running_limit_is_listed_with_a_link_to_its_waiting_jobs(self, viewer):
        results = [tasks.charge.enqueue("acme") for _ in range(5)]
        tasks.charge.enqueue("globex")
        running = {job.id for job in Claimant().claim(10)}
        page = viewer.get(LIMITS)
        assert "vendor: acme 2 of 2 at once 2 of 10 in 1 h 3 a running job ends" in words(page)
        assert "globex" not in words(page)
        waiting = {str(id) for id in listed(follow_link(viewer, page, "limit_of"))}
        assert waiting == {result.id for result in results} - running
        assert "3 waiting for a limit" in words(viewer.get(OVERVIEW), "queues")

    def test_a_held_key_is_listed_first_until_its_hold_ends(self, viewer):
        tasks.charge.enqueue("acme")
        worker = Claimant()
        worker.finish(worker.claim(1), Snooze(timedelta(minutes=20), whole_key=True))
        make_full_key("busy", 3)
        text = words(viewer.get(LIMITS))
        assert re.search(r"vendor: acme held .* 0 the hold ends, in 20 min vendor: busy", text)
        Hold.objects.update(expires_at=ago(seconds=1))
        assert "acme" not in words(viewer.get(LIMITS))

    def test_the_numbers_in_force_decide_when_the_rate_has_room(self, viewer):
        job = make_job("waiting", limit_key="k", rate_count=50, rate_seconds=60)
        add_starts("k", -1, 10, 20, 30)
        assert "No key is held or at its limit." in words(viewer.get(LIMITS))
        times = {"numbers_from": ago(), "review_at": ago()}
        LimitKey.objects.create(limit_key="k", rate_count=2, rate_seconds=3600, **times)
        assert f"{TASK} 0 3 of 2 in 1 h 1 the rate has room, in 20 min" in words(viewer.get(LIMITS))
        assert "Starts 3 of 2 in 1 h" in words(viewer.get(page_of(job)), "details")

    @pytest.mark.parametrize("marked", [False, True])
    def test_the_jobs_of_a_paused_task_do_not_wait_for_the_limit(self, viewer, marked):
        make_full_key("k", 4)
        [job] = make_full_key("k", 1, task="shop.tasks.other")
        pause(task=TASK)
        if marked:
            run_pass(Pauses)
        assert [key.waiting.value for key in limits.read_full_keys().listed] == [1]
        assert listed(follow_link(viewer, viewer.get(LIMITS), "limit_of")) == [job.id]
        assert backlogs.read_backlogs().total.value == 1

    def test_among_too_many_keys_the_largest_are_found_and_the_page_says_so(
        self, viewer, monkeypatch
    ):
        monkeypatch.setattr(limits, "KEYS_LISTED", 2)
        for key, waiting in [("a", 1), ("b", 1), ("c", 1), ("y", 20), ("z", 30)]:
            make_full_key(key, waiting)
        hold("a", minutes=5)
        assert "These are 3 of 5 keys" in words(viewer.get(LIMITS))
        monkeypatch.setattr(limits, "KEYS_CHECKED", 2)
        monkeypatch.setattr(limits, "WAITING_EXACT_UP_TO", 25)
        monkeypatch.setattr(limits, "sample_percent", lambda pages: 99.999)
        text = words(viewer.get(LIMITS))
        assert re.findall(r"vendor: (\w).*?once (\D*\d+)", text) == [
            ("a", "1"),
            ("z", "≈ 30"),
            ("y", "20"),
        ]
        assert "too many keys to check them all" in text


class TestBacklogs:
    def test_jobs_count_under_their_fair_key_or_else_their_limit_key(self, viewer):
        acme = make_jobs(3, fair_key="<b>acme", at=ago(hours=1))
        acme += make_full_key("k", 2, fair_key="<b>acme")
        limited = make_full_key("k", 4)
        (
            make_jobs(7),
            make_job("scheduled", fair_key="later"),
            make_job("completed", fair_key="done"),
        )
        make_dependent(make_job("failed"), fair_key="<b>acme")
        page = viewer.get(BACKLOGS)
        assert "16 in all queues, of which 7 without a key" in words(page)
        assert re.search(
            r"wait <b>acme fair key 5 1 h vendor: k limit key 4 \d+ m?s$", words(page, "backlogs")
        )
        assert "<b>" not in page.text
        for index, jobs in enumerate([acme, limited]):
            assert set(listed(follow_link(viewer, page, "key_of", index))) == {j.id for j in jobs}

    def test_a_sample_leaves_out_small_keys_and_the_page_says_so(self, viewer, monkeypatch):
        make_jobs(120, fair_key="large"), make_jobs(3, fair_key="small")
        monkeypatch.setattr(backlogs, "sample_percent", lambda pages: 99.999)
        assert "small fair key 3" in words(viewer.get(BACKLOGS))
        monkeypatch.setattr(backlogs, "EXACT_UP_TO", 50)
        text = words(viewer.get(BACKLOGS))
        assert "large fair key ≈ 120" in text
        assert "small" not in text
        assert "leaves out keys with fewer than ≈ 100 jobs" in text

    def test_one_keys_backlog_can_be_cancelled(self, operator):
        [job, _] = make_jobs(2, fair_key="acme")
        make_job(fair_key="globex"), make_job(), make_job("scheduled", fair_key="acme")
        url = f"{BULK}?key_of={job.id}&backlog=on"
        submit_form(operator, operator.post(url, {"action": "cancel-all"}))
        cancelled = Job.objects.filter(state="cancelled").values_list("fair_key", flat=True)
        assert list(cancelled) == ["acme", "acme"]

    @pytest.mark.parametrize("name", ["key_of", "limit_of"])
    def test_a_job_that_is_gone_or_has_no_key_selects_nothing(self, viewer, name):
        plain, gone = make_job(), make_job(fair_key="a", limit_key="k")
        Job.objects.filter(id=gone.id).delete()
        for job in (plain, gone):
            assert "No job matches" in words(viewer.get(LIST, {name: job.id}))


@pytest.mark.parametrize("padding", [0, 30_000])
def test_a_key_that_is_a_secret_is_masked_and_no_link_or_search_confirms_it(
    viewer, trusted, padding
):
    tasks.sync.enqueue(SECRET, "x" * padding)
    job = Job.objects.get()
    hold(job.limit_key, minutes=5)
    for url in (LIMITS, BACKLOGS, page_of(job)):
        page = viewer.get(url)
        assert "••••••" in page.text
        assert SECRET not in page.text
        assert job.limit_key not in page.text
        assert SECRET in trusted.get(url).text
    assert SECRET not in follow_link(viewer, viewer.get(BACKLOGS), "key_of").text
    for name in ("q", "key_of", "limit_of"):
        for guess in (SECRET, job.fair_key):
            assert listed(viewer.get(LIST, {name: guess})) == []


@pytest.mark.parametrize("url", [LIMITS, BACKLOGS])
def test_a_page_of_keys_makes_as_many_queries_for_many_as_for_few(viewer, url):
    make_full_key("first", 1)
    few = count_queries(viewer, url)
    for n in range(10):
        make_full_key(f"k{n}", 2)
    assert count_queries(viewer, url) == few <= 10


class TestWhatAJobWaitsFor:
    @pytest.fixture
    def reason(self, viewer):
        make_worker(queues=["default"])
        return lambda job: words(viewer.get(page_of(job)), "waiting")

    def test_each_cause_is_named_until_it_is_gone(self, reason):
        limit = {"limit_key": "k", "max_running": 1, "rate_count": 1, "rate_seconds": 3600}
        running = make_job("running", **limit)
        job = make_dependent(running, **limit)
        pause(task=TASK), pause("default"), hold("k", minutes=20), add_starts("k", 30)
        assert reason(job) == "This job is waiting for 1 upstream job."
        Dependency.objects.update(met=True)
        assert "upstream jobs have finished" in reason(job)
        Job.objects.update(blocked=False)
        TaskPause.objects.update(paused_at=ago(hours=12))
        assert "until its task, paused by application code 12 h ago, is resumed" in reason(job)
        run_pass(Pauses)
        assert "until its task" in reason(job)
        resume(task=TASK)
        assert "until its queue, paused by application code" in reason(job)
        resume("default")
        assert "task has been resumed" in reason(job)
        Job.objects.update(paused=False)
        assert "a hold on its limit key, which ends in 20 min" in reason(job)
        Hold.objects.update(expires_at=ago(seconds=1))
        assert "a running job to end, because its limit allows 1 at once" in reason(job)
        Job.objects.filter(id=running.id).delete()
        assert "rate limit of 1 in 1 h, which has room again in 30 min" in reason(job)
        Start.objects.all().delete()
        assert "its turn among the jobs that share its limit" in reason(job)

    @pytest.mark.parametrize("key", [None, "acme", "zeta"])
    def test_it_waits_for_its_turn_only_if_other_keys_have_jobs(self, reason, key):
        job = make_job(fair_key=key)
        make_job(fair_key=key), make_job(fair_key="other", queue="emails")
        assert reason(job) == "This job is waiting for a free slot."
        make_job(fair_key="other")
        assert "its turn among the other keys" in reason(job)

    def test_a_queue_without_a_worker_is_named(self, reason):
        assert "no live worker takes jobs from its queue" in reason(make_job(queue="emails"))

    def test_a_debounced_job_says_when_it_is_due_and_how_late_that_can_get(self, reason):
        tasks.reindex.enqueue(7)
        job = Job.objects.get()
        latest = timezone.localtime(job.due_by).strftime("%H:%M:%S")
        assert re.search(
            rf"debounced: it is due in 10 min, .* {latest} \S+ at the latest", reason(job)
        )
        Job.objects.update(state="retryable", unique_key=None)
        assert reason(job) == "This job is waiting until it is due, in 10 min."

    def test_a_hold_that_ends_before_the_job_is_due_is_not_the_cause(self, reason):
        hold("k", minutes=5)
        assert "until it is due" in reason(make_job("scheduled", limit_key="k", at=ago(hours=-1)))

    @pytest.mark.parametrize("state", ["running", "completed", "cancelled"])
    def test_a_job_that_has_started_or_ended_waits_for_nothing(self, viewer, state):
        pause(task=TASK)
        assert 'id="waiting"' not in viewer.get(page_of(make_job(state))).text

    def test_the_page_makes_few_queries(self, viewer):
        make_worker()
        assert count_queries(viewer, page_of(make_job(limit_key="k", fair_key="a"))) <= 20
