"""Storing a schedule from the admin, seeing its ticks, and deleting it."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from django.contrib.admin.models import LogEntry

import jobs
from jobs.admin.enqueue.submitting import Submitter
from jobs.admin.enqueue.ticks import upcoming_ticks
from jobs.definition.recurrence import Cron, Every
from jobs.models import Job, StoredSchedule
from tests.jobs.admin.conftest import LIST, submit_form, words
from tests.jobs.admin.enqueue import tasks
from tests.jobs.admin.enqueue.conftest import TASKS, errors, form_of, send
from tests.jobs.admin.tasks import notify

SCHEDULES, DELETE = f"{LIST}stored-schedules/", f"{LIST}stored-schedule/delete/"


def preview(client, **timing):
    timing = {"when": "schedule", "name": "nightly"} | timing
    return send(client, form_of("once"), {"order_id": "7"}, **timing)


def ticks(response):
    listed = re.search(r'<ol class="jobs-ticks">.*?</ol>', response.text, re.DOTALL)
    return re.findall(r"<li><span>(.*?)</span>", listed[0]) if listed else []


def test_the_ticks_are_shown_before_and_after_the_schedule_is_stored(starter, allow):
    allow("RequestIds")
    page = preview(starter, name=" a/b & c ", cron=" 30 2  29 2 * ", cron_timezone="asia/tokyo")
    assert [tick[8:] for tick in ticks(page)] == ["-02-29 02:30:00 JST"] * 5
    assert not StoredSchedule.objects.exists()

    response = send(starter, page)
    assert "The schedule “a/b & c” was stored." in words(response)
    assert ticks(response) == ticks(page)
    row = StoredSchedule.objects.get(name="a/b & c")
    assert (row.cron, row.cron_timezone, row.arguments) == ("30 2 29 2 *", "Asia/Tokyo", "[[7],{}]")
    assert "request_id" in row.meta
    entry = f"Stored, for {TASKS}.once: 30 2 29 2 * (Asia/Tokyo)."
    assert LogEntry.objects.get().change_message == entry
    assert not Job.objects.exists()


def test_storing_says_what_keeps_the_schedule_from_running(starter):
    jobs.pause("default")
    text = words(send(starter, preview(starter, cron="@daily")))
    assert "was stored. There is no leader" in text
    assert "that queue is paused" in text


def test_going_back_to_the_ticks_does_not_deny_that_the_schedule_was_stored(starter):
    send(starter, preview(starter, cron="@daily"))
    assert "unless you have just stored it" in errors(preview(starter, cron="@daily"))["name"]


def test_a_rule_that_was_changed_after_its_ticks_were_shown_is_shown_again(starter):
    page = send(starter, preview(starter, cron="@daily"), cron="", every="90", unit="60")
    assert "every 1 h 30 min" in words(page)
    assert ticks(page)[0] == "Due now"
    assert not StoredSchedule.objects.exists()
    send(starter, page)
    assert StoredSchedule.objects.get().every == 5400


def test_ticks_follow_the_clocks_and_count_from_now_if_one_is_overdue():
    now = datetime(2030, 3, 29, 12, tzinfo=UTC)
    cron = Cron.parse("30 2 * * *", "Europe/Berlin")
    times = [
        f"{tick.at:%d %H:%M}" for tick in upcoming_ticks(cron, cron.first_tick(now, None), now)
    ]
    assert times == ["30 02:30", "31 03:00", "01 02:30", "02 02:30", "03 02:30"]
    first, second, *_ = upcoming_ticks(Every(timedelta(hours=1)), now - timedelta(days=1), now)
    assert (first.is_due, second) == (True, (now + timedelta(hours=1), False))


@pytest.mark.parametrize(
    ("timing", "field"),
    [
        ({}, "cron"),
        ({"cron": "@daily", "every": "1"}, "cron"),
        ({"cron": "61 * * * *"}, "cron"),
        ({"cron": "0 0 31 2 *"}, "cron"),
        ({"cron": "@daily", "cron_timezone": "../Mars"}, "cron_timezone"),
        ({"cron": "@daily", "name": " "}, "name"),
        ({"cron": "@daily", "name": "n" * 256}, "name"),
        ({"every": "0"}, "every"),
        ({"every": "1", "unit": ""}, "unit"),
    ],
)
def test_a_wrong_rule_gets_a_message_at_its_field(starter, timing, field):
    assert list(errors(preview(starter, **timing))) == [field]


@pytest.mark.parametrize("is_a_race", [False, True])
def test_a_schedule_of_the_same_name_is_never_replaced(starter, monkeypatch, is_a_race):
    def take_the_name():
        jobs.schedule("nightly", jobs.prepare(notify, 1), every=60)

    def store_second(*arguments, store=Submitter.store_schedule):
        take_the_name()
        store(*arguments)

    page = preview(starter, cron="@daily")
    if is_a_race:
        monkeypatch.setattr(Submitter, "store_schedule", store_second)
    else:
        take_the_name()
    assert "schedule of this name already" in errors(send(starter, page))["name"]
    assert StoredSchedule.objects.get().task == notify.module_path
    assert not LogEntry.objects.exists()


def test_a_refusal_by_middleware_stores_nothing(starter, allow):
    allow("Refuses")
    response = send(starter, preview(starter, cron="@daily"))
    assert "This request stored no schedule. PermissionError" in words(response)
    assert not StoredSchedule.objects.exists()


@pytest.mark.parametrize("row", [{"paused_at": datetime.now(UTC)}, {"error": "x"}, {"cron": "?"}])
def test_a_schedule_that_will_not_tick_shows_no_ticks(starter, row):
    jobs.schedule("a", jobs.prepare(notify), cron="@daily")
    assert len(ticks(starter.get(f"{SCHEDULES}?name=a"))) == 5
    StoredSchedule.objects.update(**row)
    assert ticks(starter.get(f"{SCHEDULES}?name=a")) == []


def test_a_schedule_is_deleted_after_a_confirmation_even_if_its_task_is_gone(starter):
    jobs.schedule("a", jobs.prepare(tasks.call_api, "x", "hunter2"), every=60)
    StoredSchedule.objects.update(task=f"{TASKS}.gone")
    assert f"{DELETE}?name=a" in starter.get(SCHEDULES).text
    page = starter.get(f"{DELETE}?name=a")
    assert "hunter2" not in page.text
    assert StoredSchedule.objects.exists()
    assert "“a” was deleted" in words(submit_form(starter, page, follow=True))
    assert not StoredSchedule.objects.exists()
    assert "no longer exists" in words(starter.get(f"{DELETE}?name=a", follow=True))
    assert LogEntry.objects.get().object_repr == "Deleted stored schedule a"


def test_another_tasks_schedule_cannot_be_deleted(starter):
    jobs.schedule("a", jobs.prepare(tasks.once, 1), every=60)
    page = starter.get(f"{DELETE}?name=a")
    jobs.schedule("a", jobs.prepare(notify), every=60)
    assert DELETE not in starter.get(SCHEDULES).text
    assert starter.get(f"{DELETE}?name=a").status_code == 403
    assert submit_form(starter, page).status_code == 403
    assert StoredSchedule.objects.exists()
