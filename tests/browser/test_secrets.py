"""What a colleague who may only view sees of a job's secrets, in Chromium."""

import json
from subprocess import CalledProcessError

from playwright.sync_api import expect

from tests.browser.test_admin import add_jobs, served, sessions, sign_in, site  # noqa: F401


def test_no_form_of_a_secret_is_shown_or_found(site, sign_in):  # noqa: F811
    kwargs = {
        "headers": [["Accept", "text/csv"], ["X-Api-Key", "first-xyzzy"]],
        "env": [{"name": "password", "value": "second-xyzzy"}],
        "database": "postgres://app:third-xyzzy@db/shop",
    }
    failure = CalledProcessError(1, ["pg_dump", "--password", "fourth-xyzzy", "shop"])
    message = f"{failure} Tried third-xyzzy, passed=3, Cookie: lang=en; session=fifth-xyzzy"
    error = ("subprocess.CalledProcessError", message)
    add_jobs(site, 1, "failed", error=error, arguments=json.dumps([[], kwargs]))
    [(job_id,)] = site.query("SELECT id FROM jobs_job")

    page = sign_in("viewer")
    for url in ("/admin/jobs/", "/admin/jobs/job/", f"/admin/jobs/job/{job_id}/change/"):
        page.goto(url)
        expect(page.locator("#content")).to_contain_text("'--password', ••••••, 'shop']")
        assert "xyzzy" not in page.content()
    expect(page.locator("#attempts")).to_contain_text("Tried ••••••, passed=3, Cookie: ••••••")
    expect(page.locator("#arguments")).to_contain_text('["X-Api-Key", "••••••"]')

    for text, count in [("pg_dump", 1), ("xyzzy", 0)]:
        page.goto(f"/admin/jobs/job/?q={text}")
        expect(page.locator("#result_list tbody tr")).to_have_count(count)
