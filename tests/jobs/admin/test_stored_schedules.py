import html
import json
import re
from io import StringIO

import pytest
from django.contrib.admin.models import LogEntry
from django.core.management import call_command

from jobs import control, prepare, schedule, unschedule
from jobs.admin import schedule_list
from jobs.models import Job, StoredSchedule
from jobs.reports.status import Status
from jobs.worker.leader.stored_schedules import StoredSchedules
from tests.jobs.admin import tasks
from tests.jobs.admin.conftest import LIST, OVERVIEW, count_queries, follow_link, page_of, words
from tests.jobs.admin.rows import make_worker
from tests.jobs.claims import run_pass

pytestmark = pytest.mark.django_db

PAGE, ACT = f"{LIST}stored-schedules/", f"{LIST}stored-schedule/"
SECRET = "hunter2-xyzzy"
ODD_NAMES = ["a/../b?c=1&d#e", "<script>\"'%s\\", " two\nlines ", "🎉" * 255]


def store(name, *args, **timing):
    schedule(name, prepare(tasks.notify, *args), **timing or {"cron": "0 0 29 2 *"})


def names(response):
    return [each.row.name for each in response.context_data["rows"]]


def press(client, action):
    url = re.search(rf'action="({ACT}.*?)"', client.get(PAGE).text)[1]
    return client.post(html.unescape(url), {"action": action, "next": PAGE}, follow=True)


def test_a_schedule_shows_its_rule_its_ticks_and_its_last_job(viewer):
    make_worker()
    store("hourly", 7, every=5400)
    store("nightly", cron="30 2 * * *", cron_timezone="Europe/Berlin")
    run_pass(StoredSchedules)
    page = viewer.get(PAGE)
    text = words(page, "stored")
    assert re.search(r"notify\(user_id=7\) every 1 h 30 min .* available in 1 h 30 min", text)
    assert "30 2 * * * (Europe/Berlin) never in " in text
    assert f'href="{page_of(Job.objects.get())}"' in page.text
    Job.objects.all().delete()
    assert "deleted" in words(viewer.get(PAGE), "stored")


@pytest.mark.parametrize("name", ODD_NAMES)
def test_a_schedule_of_any_name_is_paused_run_and_resumed(operator, name):
    store(name)
    page = press(operator, "pause")
    assert "paused by operator" in words(page, "stored")
    assert "<script>" not in page.text
    assert "run requested" in words(press(operator, "run"), "stored")
    assert run_pass(StoredSchedules) == 1
    assert "paused" not in words(press(operator, "resume"), "stored")
    entries = LogEntry.objects.order_by("id").values_list("object_id", "change_message")
    assert list(entries) == [(name, "Paused."), (name, "Ran."), (name, "Resumed.")]
    assert operator.get("/admin/").status_code == 200
    assert names(operator.get(PAGE, {"q": name})) == [name]


def test_a_viewer_has_no_buttons_and_cannot_post(viewer):
    store("one")
    assert ACT not in viewer.get(PAGE).text
    assert viewer.post(f"{ACT}?name=one", {"action": "pause"}).status_code == 403
    assert StoredSchedule.objects.get().paused_at is None


def test_a_schedule_that_is_gone_is_not_logged(operator):
    store("one")
    unschedule("one")
    page = operator.post(f"{ACT}?name=one", {"action": "run"}, follow=True)
    assert "the schedule no longer exists" in words(page)
    assert operator.post(f"{ACT}?name=%00", {"action": "run"}).status_code == 400
    assert not LogEntry.objects.exists()


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"q": "ACME"}, ["acme 100%", "acme daily"]),
        ({"q": "%"}, ["acme 100%"]),
        ({"q": "tasks.charge"}, ["globex"]),
        ({"show": "paused"}, ["acme daily"]),
        ({"show": "broken"}, ["globex"]),
        ({"show": "broken", "q": "acme"}, []),
    ],
)
def test_schedules_are_searched_and_filtered(viewer, query, expected):
    store("acme daily"), store("acme 100%")
    schedule("globex", prepare(tasks.charge, "x"), every=60)
    control.set_stored_schedule_paused("acme daily", "ann")
    StoredSchedule.objects.filter(name="globex").update(error="KeyError")
    assert names(viewer.get(PAGE, query)) == expected


@pytest.mark.parametrize("query", [{"show": "nonsense"}, {"q": "\0"}, {"after": "\0"}])
def test_a_filter_that_is_not_understood_is_refused(viewer, query):
    assert viewer.get(PAGE, query).status_code == 400


@pytest.mark.parametrize("query", [{}, {"q": "notify"}])
def test_the_pages_lead_through_every_schedule_once(viewer, monkeypatch, query):
    monkeypatch.setattr(schedule_list, "PAGE_SIZE", 1)
    for name in ODD_NAMES:
        store(name)
    page = viewer.get(PAGE, query)
    assert "4 stored schedules" in words(page)
    seen = names(page)
    while 'rel="next"' in page.text:
        seen += names(page := follow_link(viewer, page, "after"))
    assert sorted(seen) == sorted(ODD_NAMES)


@pytest.mark.parametrize("padding", [0, 30_000])
def test_secrets_are_masked_in_the_arguments_and_the_error(viewer, trusted, padding):
    store("one", "x" * padding, SECRET)
    StoredSchedule.objects.update(error=f"KeyError: {SECRET!r}")
    assert "KeyError: '••••••'" in words(viewer.get(PAGE))
    assert SECRET not in viewer.get(PAGE).text + viewer.get(OVERVIEW).text
    assert names(viewer.get(PAGE, {"q": SECRET})) == []
    assert f"KeyError: '{SECRET}'" in words(trusted.get(PAGE))


def test_the_positional_arguments_of_a_task_that_is_gone_are_masked(viewer):
    store("one", 7, SECRET)
    StoredSchedule.objects.update(task="shop.tasks.removed")
    assert 'shop.tasks.removed("••••••", "••••••")' in words(viewer.get(PAGE))


def test_broken_schedules_are_a_problem_that_does_not_fail_the_check(viewer):
    make_worker()
    for name in ("a\n", "b", "c", "d", "works"):
        store(name, every=60)
    StoredSchedule.objects.exclude(name="works").update(task="shop.tasks.removed")
    run_pass(StoredSchedules)
    assert Status().healthy
    call_command("jobs", "check", stdout=(output := StringIO()))
    warning = r"4 stored schedules are broken, and enqueue no jobs: “a\n”, “b”, “c” and more."
    assert f"Warning: {warning}" in output.getvalue()
    call_command("jobs", "status", "--json", stdout=(output := StringIO()))
    assert json.loads(output.getvalue())["broken_stored_schedules"] == 4
    page = follow_link(viewer, viewer.get(OVERVIEW), "show")
    assert words(page).count("Cannot import the task shop.tasks.removed") == 4


def test_the_page_makes_as_many_queries_for_many_schedules_as_for_few(operator):
    def queries_after_adding(numbers):
        for n in numbers:
            store(f"s{n}", n, every=60)
        run_pass(StoredSchedules)
        return count_queries(operator, PAGE)

    assert queries_after_adding([0]) == queries_after_adding(range(1, 15)) <= 12
