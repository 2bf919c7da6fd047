"""Buttons that are pressed twice, after Back, and after the session has ended."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.test_admin import (  # noqa: F401 (some are fixtures)
    PASSWORD,
    add_jobs,
    served,
    sessions,
    sign_in,
    site,
)

# ruff: noqa: F811 (a test's parameter names the imported fixture)

ERROR = ("builtins.OSError", "down")


def logged(site):
    return [row[0] for row in site.query("SELECT change_message FROM django_admin_log ORDER BY id")]


def said(page):
    return expect(page.locator(".messagelist"))


def lose_the_first_answer(page):
    """The server gets the next POST twice, as it does from a double click without JavaScript."""

    def send_twice(route):
        if route.request.method == "POST":
            route.fetch(max_redirects=0)
        route.continue_()

    page.route("**/admin/jobs/**", send_twice)


def test_a_double_click_acts_once_and_retry_names_the_pause(site, sign_in):
    add_jobs(site, 2, "failed", queue="emails", error=ERROR)
    page = sign_in()
    page.get_by_role("button", name="Pause emails").dblclick()
    said(page).to_have_text(re.compile(r"^\s*The emails queue is paused"))
    # On a fast server, the second click of a double click lands on the next page.
    page.wait_for_load_state()
    page.get_by_role("button", name="Resume emails").hover()
    page.mouse.down(click_count=2), page.mouse.up(click_count=2)
    page.get_by_role("button", name="Retry these 2").click()
    page.get_by_role("button", name="Yes, retry").dblclick()
    said(page).to_contain_text("2 jobs cannot start until the paused queue emails is resumed")
    assert [entry.split()[0] for entry in logged(site)] == ["Paused.", "Retried"]


def test_without_javascript_a_second_request_tells_what_the_first_did(site, sign_in):
    add_jobs(site, 1, "failed", error=ERROR)
    [(job_id,)] = site.query("SELECT id FROM jobs_job")
    page = sign_in(java_script_enabled=False)
    page.goto(f"/admin/jobs/job/{job_id}/change/")
    lose_the_first_answer(page)
    page.get_by_role("button", name="Retry").press("Enter")
    said(page).to_contain_text(re.compile("nothing was done a second time.* no live worker"))
    assert logged(site) == ["Retried."]


@pytest.mark.parametrize("java_script", [True, False])
def test_one_key_is_made_whatever_is_repeated(site, sign_in, java_script):
    name = f"CRM {java_script}"
    page = sign_in(java_script_enabled=java_script)
    page.goto("/admin/jobs/apikey/add/")
    page.get_by_label("Name").fill(name)
    save = page.get_by_role("button", name="Save", exact=True)
    save.dblclick() if java_script else save.click()
    key = page.locator("#new-key").inner_text()
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("already made, and cannot be shown again")
    assert key not in page.content()
    if java_script:
        page.go_back()
        expect(page.get_by_label("Name")).to_have_value(name)
        save.click()
        expect(page.get_by_role("alert")).to_contain_text("already made")
    assert site.query("SELECT prefix FROM jobs_apikey WHERE name = %s", [name]) == [(key[:11],)]
    page.get_by_role("link", name="Add another key").click()
    expect(page.get_by_label("Name")).to_have_value("")


def test_after_the_session_has_ended_a_button_does_nothing_and_says_so(site, sign_in):
    add_jobs(site, 1, "available", queue="emails")
    page = sign_in()
    page.clock.install()
    page.reload()
    other_tab = page.context.new_page()
    other_tab.goto("/admin/jobs/?range=day")
    other_tab.get_by_label("Refresh every 5 s").uncheck()
    page.context.clear_cookies()
    page.clock.fast_forward(5000)
    expect(page.get_by_role("alert")).to_contain_text("Your session has ended")

    page.get_by_role("button", name="Pause emails").click()
    said(page).to_contain_text("did nothing")
    page.fill("[name=username]", "operator@example.com")
    page.fill("[name=password]", PASSWORD)
    page.click("[type=submit]")
    said(page).to_contain_text("Nothing was done")
    expect(page).to_have_url("/admin/jobs/")

    other_tab.get_by_role("button", name="Pause emails").click()
    said(other_tab).to_contain_text("Nothing was done")
    expect(other_tab).to_have_url("/admin/jobs/?range=day")
    assert logged(site) == []


def test_a_refresh_keeps_the_focused_button_and_the_selected_text(site, sign_in):
    add_jobs(site, 1, "available", queue="emails")
    page = sign_in()
    page.clock.install()
    page.reload()
    button = page.get_by_role("button", name="Pause emails").element_handle()
    button.focus()
    heading = page.locator("#queues h2")
    heading.evaluate("node => getSelection().selectAllChildren(node)")
    add_jobs(site, 41, "available", queue="emails")
    page.clock.fast_forward(5000)
    expect(page.locator("#health")).to_contain_text("42 jobs are due")
    assert button.evaluate("node => node === document.activeElement")
    assert page.evaluate("getSelection().toString()") == heading.inner_text()
