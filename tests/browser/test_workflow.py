"""From a stalled workflow on the overview to its picture, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.test_admin import (  # noqa: F401 (some are fixtures)
    TASK,
    served,
    sessions,
    sign_in,
    site,
    states,
)

# ruff: noqa: F811 (a test takes the imported fixtures as parameters)

WORKFLOW = f"""
from jobs import prepare
from jobs.models import Job
from {TASK} import approve, charge, notify

first = charge.enqueue("acme")
many = [prepare(notify, n).after(first) for n in range(30)]
prepare(approve).after(prepare(notify, 0, password="hunter2-xyzzy").after(*many)).enqueue()
Job.objects.filter(id=first.id).update(state="failed", finished_at=first.enqueued_at)
"""


@pytest.fixture
def stalled(site):
    site.shell(WORKFLOW)


def test_a_stalled_workflow_is_seen_and_cancelled_by_keyboard_without_javascript(
    site, stalled, sign_in
):
    page = sign_in(java_script_enabled=False)
    expect(page.locator("#health")).to_contain_text("holds up 32 more")
    page.get_by_role("link", name="Show the workflow").press("Enter")
    expect(page.locator("#picture .of-job.is-failed.on-stalled")).to_contain_text("charge")
    expect(page.locator("#picture .jobs-arrow.on-stalled")).to_have_count(3)
    page.get_by_role("link", name="Skip to the text form").press("Enter")
    page.keyboard.press("Tab")
    expect(page.locator("#text a").first).to_be_focused()
    page.locator("#picture").get_by_role("link", name="waiting 30").press("Enter")
    expect(page.get_by_role("heading", name="30 jobs")).to_be_visible()
    page.goto("/admin/jobs/")
    page.get_by_role("button", name="Cancel waiting jobs").press("Enter")
    expect(page.get_by_role("heading", name="Cancel 32 jobs?")).to_be_visible()
    page.get_by_role("button", name="Yes, cancel").press("Enter")
    expect(page.get_by_text("Cancelled 32 jobs.")).to_be_visible()
    assert states(site) == {"failed": 1, "cancelled": 32}


def test_on_a_dark_phone_the_picture_opens_at_its_job_and_refreshes(site, stalled, sign_in):
    [(last,)] = site.query("SELECT id FROM jobs_job WHERE task = %s", [f"{TASK}.approve"])
    site.query("UPDATE jobs_job SET task = task || repeat('W', 150) WHERE id = %s", [last])
    page = sign_in("viewer", viewport={"width": 375, "height": 900}, color_scheme="dark")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.clock.install()
    page.goto(f"/admin/jobs/job/{last}/workflow/")
    current = page.locator("#current .card")
    current.evaluate("() => scrollTo(0, document.querySelector('#picture').offsetTop)")
    expect(current).to_be_in_viewport(ratio=0.9)
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    assert "hunter2" not in page.content()
    colour = page.locator("#current .name").evaluate("text => getComputedStyle(text).fill")
    assert min(map(int, re.findall(r"\d+", colour))) > 200

    site.query("UPDATE jobs_job SET state = 'available', finished_at = NULL WHERE state = 'failed'")
    page.clock.fast_forward(5000)
    expect(page.locator("#picture .jobs-arrow.on-awaited")).to_have_count(3)
    expect(page.locator("#stalled")).to_have_count(0)
    expect(current).to_be_in_viewport(ratio=0.9)
    assert all(url.startswith(site.url) for url in requests)
