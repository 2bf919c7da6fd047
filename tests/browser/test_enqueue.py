"""Starting work by hand, in Chromium."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.browser import test_admin
from tests.browser.test_admin import SECRET, USERS

TASKS = "tests.jobs.admin.enqueue.tasks"
PHONE = {"width": 375, "height": 700}

site, sessions, sign_in = test_admin.site, test_admin.sessions, test_admin.sign_in


@pytest.fixture(scope="module")
def served(site_factory):
    with site_factory() as site:
        site.env["DJANGO_SETTINGS_MODULE"] = "tests.browser.enqueue_settings"
        add_job = 'viewer.user_permissions.add(Permission.objects.get(codename="add_job"))'
        site.shell(USERS + add_job)
        site.serve(WORKER_DISABLE_BUILT_IN="true")
        yield site


def calls(site):
    rows = site.query("SELECT arguments FROM jobs_job WHERE task ^@ %s ORDER BY id", [TASKS])
    return [json.loads(arguments) for (arguments,) in rows]


def test_a_job_is_enqueued_by_keyboard_without_javascript_after_a_mistake(site, sign_in):
    page = sign_in("viewer", java_script_enabled=False)
    page.get_by_role("link", name="Enqueue").click()
    page.get_by_role("link", name=f"{TASKS}.export").click()
    order = page.get_by_label("order_id")
    order.fill("4,711")
    page.get_by_label("note").fill("\n007\nrush")
    expect(page.get_by_label("Date and time")).to_be_hidden()
    page.get_by_label("Now", exact=True).press("ArrowRight")
    page.get_by_label("Date and time").fill("2099-01-01T09:00")
    order.press("Enter")

    expect(order).to_have_accessible_description(re.compile("Enter a whole number"))
    expect(order).to_have_value("4,711")
    order.fill(" 9007199254740993 ")
    order.press("Enter")
    expect(page.locator(".messagelist")).to_contain_text("not due before 2099-01-01 09:00:00")
    assert calls(site) == [[[9007199254740993], {"note": "\n007\nrush"}]]


def test_a_job_is_enqueued_again_with_its_secret(site, sign_in):
    page = sign_in("viewer")
    page.goto(f"/admin/jobs/job/enqueue/{TASKS}.call_api/")
    page.get_by_label("url").fill("/first")
    page.get_by_label("api_key").fill(SECRET)
    page.get_by_role("button", name="Enqueue").click()
    page.get_by_role("button", name="Enqueue again…").click()
    expect(page.get_by_label("api_key")).to_have_value("••••••")
    assert SECRET not in page.content()
    page.get_by_label("url").fill("/second")
    page.get_by_role("button", name="Enqueue").click()
    expect(page.locator(".messagelist")).to_contain_text("The job was enqueued.")
    assert calls(site) == [[[url], {"api_key": SECRET}] for url in ("/first", "/second")]


def test_a_schedule_is_stored_and_deleted_on_a_phone(site, sign_in):
    page = sign_in("viewer", viewport=PHONE)
    page.goto(f"/admin/jobs/job/enqueue/{TASKS}.once/")
    page.get_by_label("order_id").fill("7")
    page.get_by_label("On a schedule").check()
    page.get_by_label("Name", exact=True).fill("leap day")
    page.get_by_label("Cron expression").fill("30 2 29 2 *")
    page.get_by_label("Its time zone").fill("Europe/Berlin")
    for button in "Show the next ticks", "Store the schedule":
        with page.expect_navigation():
            page.get_by_role("button", name=button).click()
        expect(page.locator("#ticks li")).to_contain_text(["-02-29 02:30:00 CET"] * 5)
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert site.query("SELECT name FROM jobs_storedschedule") == [("leap day",)]

    page.get_by_role("link", name="Delete leap day").click()
    page.get_by_role("button", name="Yes, delete").click()
    expect(page.locator(".messagelist")).to_contain_text("“leap day” was deleted")
    assert site.query("SELECT name FROM jobs_storedschedule") == []


def test_back_keeps_what_was_typed_so_that_sending_it_again_makes_no_other_job(site, sign_in):
    page = sign_in("viewer")
    page.goto(f"/admin/jobs/job/enqueue/{TASKS}.call_api/")
    # A browser may offer what it remembers of a field to the next person who uses it.
    expect(page.get_by_label("pin")).to_have_attribute("autocomplete", "off")
    page.get_by_label("url").fill("/first")
    page.get_by_role("button", name="Enqueue").click()
    page.get_by_role("button", name="Enqueue again…").click()
    page.get_by_label("url").fill("/second")
    page.get_by_role("button", name="Enqueue").click()
    expect(page.locator(".messagelist")).to_contain_text("The job was enqueued.")

    page.go_back()
    expect(page.get_by_label("url")).to_have_value("/second")
    page.get_by_role("button", name="Enqueue").click()
    expect(page.locator(".messagelist")).to_contain_text("had already been sent")
    assert calls(site) == [[["/first"], {}], [["/second"], {}]]
