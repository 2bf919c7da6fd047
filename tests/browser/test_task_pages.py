"""The tasks' pages and the backlog chart, in Chromium, with figures from a real worker."""

from playwright.sync_api import expect

from tests.browser import test_admin
from tests.browser.test_admin import TASK, add_jobs
from tests.support.waiting import wait_until

served, sessions = test_admin.served, test_admin.sessions
site, sign_in = test_admin.site, test_admin.sign_in

TOO_WIDE = """() => [document.documentElement, ...document.querySelectorAll(".jobs-panel")]
    .filter(box => box.scrollWidth > box.clientWidth).map(box => box.outerHTML)"""


def test_an_operator_finds_the_task_that_hangs_and_pauses_it(site, sign_in, tmp_path):
    site.query(
        """
        INSERT INTO jobs_taskcounts (
            span, start, task, completed, runs, ran, ran_squared, waiting_times, running_times
        )
        SELECT span, to_timestamp(floor(date_part('epoch', now()) / 86400 - 2) * 86400), %s,
            50, 50, 0.05, 0.00005, '{50}', '{50}'
        FROM unnest(ARRAY[3600, 86400]) AS span
        """,
        [f"{TASK}.hang"],
    )
    add_jobs(site, 1, "available", name="hang", arguments=f'[["{tmp_path}/began"],{{}}]')
    add_jobs(site, 20, "available")
    site.shell(f"from {TASK} import charge\nfor _ in range(5): charge.enqueue('acme')")
    site.worker("--concurrency=2")
    completed = "SELECT sum(completed) FROM jobs_taskcounts WHERE span = 60 AND task ^@ %s"
    wait_until(lambda: site.query(completed, [TASK]) == [(22,)])
    due = "SELECT state FROM jobs_job WHERE state IN ('available', 'waiting')"
    wait_until(lambda: site.query(due) == [("waiting",)] * 3)
    # The leader took its sample before any job had run, and its next is a minute away.
    site.query("DELETE FROM jobs_minute")
    site.shell(
        "from jobs.store import backlog, connection\n"
        "backlog.record_backlogs(connection.CallerConnection())"
    )

    phone = {"viewport": {"width": 375, "height": 700}, "color_scheme": "dark"}
    page = sign_in(java_script_enabled=False, **phone)
    expect(page.locator("#queues")).to_contain_text("3 waiting for a limit")
    expect(page.locator(".is-backlog figcaption")).to_contain_text("3 at its highest")
    row = page.locator("#tasks tr", has_text="hang")
    expect(row).to_contain_text("slower")
    expect(row.locator("[data-label='Running now']")).to_contain_text("1")
    assert not page.evaluate(TOO_WIDE)

    row.get_by_role("link").press("Enter")
    expect(page.locator("#content")).to_contain_text("This task has become slow")
    page.get_by_role("link", name="Week").press("Enter")
    expect(page.get_by_role("img", name="Completed: 50 in total")).to_be_visible()
    page.get_by_role("button", name="Pause task").press("Enter")
    expect(page.locator("h1", has_text="hang")).to_contain_text("paused")
    assert not page.evaluate(TOO_WIDE)
    page.get_by_role("button", name="Resume task").press("Enter")
    expect(page.get_by_role("button", name="Pause task")).to_be_visible()

    page.get_by_role("link", name="Tasks", exact=True).press("Enter")
    page.get_by_role("link", name="notify").press("Enter")
    expect(page.locator("#figures [data-label=Completed]").first).to_contain_text("20")
    expect(page.locator("#figures [data-label='Median wait']").first).to_contain_text("h")
    page.get_by_role("link", name="All jobs of this task").press("Enter")
    expect(page.locator("#result_list tbody tr")).to_have_count(20)
