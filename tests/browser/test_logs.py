"""Watching a job's page in Chromium while the job runs."""

from playwright.sync_api import expect

from tests.browser.test_admin import PASSWORD, USERS
from tests.support.waiting import wait_until

REFRESH_MS = 5000


def test_a_scheduled_jobs_page_shows_new_lines_and_its_end_and_then_rests(site, page):
    site.shell(USERS)
    site.serve(DJANGO_SETTINGS_MODULE="tests.browser.logs_settings", TEST_FOLDER=str(site.folder))
    [(id,)] = site.query(
        """
        INSERT INTO jobs_job (id, task, queue, state, arguments, created_at, run_at)
        VALUES (
            gen_random_uuid(), 'tests.jobs.kept_logs.tasks.say_and_wait', 'default', 'scheduled',
            '[["<b>one", "two"],{}]', now(), now() + interval '1 day'
        )
        RETURNING id
        """
    )
    page.clock.install()
    page.goto(f"{site.url}/admin/jobs/job/{id}/change/")
    page.fill("[name=username]", "viewer@example.com")
    page.fill("[name=password]", PASSWORD)
    page.click("[type=submit]")
    state, lines = page.locator("h1 .jobs-badge"), page.locator("#log samp")
    expect(state).to_have_text("scheduled", ignore_case=True)

    def refresh_until(condition):
        def is_met():
            page.clock.fast_forward(REFRESH_MS)
            return condition()

        wait_until(is_met, timeout=60, interval=0.2)

    site.query("UPDATE jobs_job SET run_at = now() WHERE id = %s", [id])
    refresh_until(lambda: lines.all_inner_texts() == ["waiting at <b>one"])
    expect(state).to_have_text("running", ignore_case=True)
    (site.folder / "gate-<b>one").touch()
    refresh_until(lambda: lines.count() == 2)

    (site.folder / "gate-two").touch()
    refresh_until(lambda: not page.locator("[data-refresh]").count())
    expect(state).to_have_text("completed", ignore_case=True)
    expect(lines).to_have_text(["waiting at <b>one", "waiting at two", "done"])

    page.evaluate("() => { window.fetches = 0; window.fetch = () => fetches++; }")
    page.clock.run_for(3 * REFRESH_MS)
    assert page.evaluate("fetches") == 0
