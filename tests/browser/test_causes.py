"""Two causes that are raised from one line, from the worker to the operator's Retry."""

from playwright.sync_api import expect

from tests.browser.test_admin import served, sessions, sign_in, site  # noqa: F401 (fixtures)

ENQUEUE = """
import jobs
from tests.browser.cause_tasks import deliver

jobs.enqueue_many(
    jobs.prepare(deliver, f"user{n}@example.com", 550 if n < 20 else 451) for n in range(320)
)
"""


def test_the_rarer_of_two_smtp_errors_is_listed_and_retried_alone(site, sign_in):  # noqa: F811
    def count(state):
        sql = "SELECT count(*) FROM jobs_job WHERE task LIKE '%%deliver' AND state = %s"
        return site.query(sql, [state])[0][0]

    site.shell(ENQUEUE)
    site.manage("runworker", "--burst")
    assert count("failed") == 320
    page = sign_in(java_script_enabled=False)
    groups = page.locator("#failures article")
    expect(groups.locator(".jobs-count")).to_have_text(["300", "20"])
    expect(groups).to_contain_text(["(451, ", "(550, "])

    groups.last.get_by_text("Sample traceback").click()
    groups.last.get_by_role("link", name="Open this job").click()
    page.get_by_role("link", name="Jobs that fail like this").press("Enter")
    expect(page.get_by_role("heading", name="20 jobs newest first", exact=True)).to_be_visible()
    page.get_by_role("link", name="Same cause").click()
    expect(page.get_by_role("heading", name="320 jobs newest first")).to_be_visible()

    page.goto("/admin/jobs/")
    page.get_by_role("button", name="Retry these 20").click()
    page.get_by_role("button", name="Yes, retry").click()
    expect(page.locator(".messagelist")).to_contain_text("Retried 20 jobs.")
    assert (count("available"), count("failed")) == (20, 300)
    expect(groups).to_have_count(1)
    expect(groups).to_contain_text("(451, ")
