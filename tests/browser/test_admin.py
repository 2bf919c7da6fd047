"""An operator's night, in Chromium, against the site as it is served."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.waiting import wait_until

PASSWORD = "only for tests"
SECRET = "hunter2-xyzzy"
TASK = "tests.browser.admin_tasks"

USERS = f"""
from django.contrib.auth import get_user_model
from django.contrib.auth.models import Permission

users = get_user_model().objects
users.create_superuser("operator@example.com", {PASSWORD!r})
viewer = users.create_superuser("viewer@example.com", {PASSWORD!r})
viewer.is_superuser = False
viewer.save()
viewer.user_permissions.add(Permission.objects.get(codename="view_job"))
"""


@pytest.fixture(scope="module")
def served(site_factory):
    with site_factory() as site:
        site.shell(USERS)
        site.serve(WORKER_DISABLE_BUILT_IN="true")
        yield site


@pytest.fixture
def site(served):
    yield served
    while len(served.processes) > 1:
        served.processes.pop().kill()
    served.query(
        """
        TRUNCATE jobs_job, jobs_attempt, jobs_worker, jobs_pause, jobs_taskpause, jobs_start,
            jobs_hold, jobs_storedschedule, jobs_step, jobs_reminder, django_admin_log
        """
    )


@pytest.fixture(scope="module")
def sessions():
    return {}


@pytest.fixture
def sign_in(site, new_page, sessions):
    def open_overview(who="operator", **options):
        page = new_page(base_url=site.url, storage_state=sessions.get(who), **options)
        page.goto("/admin/jobs/")
        if who not in sessions:
            page.fill("[name=username]", f"{who}@example.com")
            page.fill("[name=password]", PASSWORD)
            page.click("[type=submit]")
            page.wait_for_url("**/admin/jobs/")
            sessions[who] = page.context.storage_state()
        return page

    return open_overview


def add_jobs(site, count, state, name="notify", queue="default", error=None, arguments="[[%s],{}]"):
    """In `arguments`, %s stands for the job's number."""
    site.query(
        """
        WITH new AS (
            INSERT INTO jobs_job (
                id, task, queue, state, arguments, created_at, run_at, finished_at, attempt,
                error_type, error_message, error_place
            )
            SELECT gen_random_uuid(), %(task)s, %(queue)s, %(state)s, format(%(arguments)s, n),
                now(), now() - interval '1 hour', CASE WHEN %(state)s = 'failed' THEN now() END,
                (%(type)s::text IS NOT NULL)::int, %(type)s, %(message)s::text, 'shop.tasks:12'
            FROM generate_series(1, %(count)s) n RETURNING *
        )
        INSERT INTO jobs_attempt (
            job_id, number, ending, worker, started_at, finished_at, error_type, error_message,
            traceback
        )
        SELECT id, 1, 'failed', 'host:1:a', now(), now(), error_type, error_message, error_message
        FROM new WHERE error_type IS NOT NULL
        """,
        {"count": count, "state": state, "task": f"{TASK}.{name}", "queue": queue}
        | {"arguments": arguments, "type": error and error[0], "message": error and error[1]},
    )


def store_schedule(site, name):
    call = f"jobs.schedule({name!r}, jobs.prepare(notify, 7), cron='0 0 29 2 *')"
    site.shell(f"import jobs\nfrom {TASK} import notify\n{call}")


def states(site):
    return dict(
        site.query("SELECT state, count(*) FROM jobs_job WHERE task ^@ %s GROUP BY 1", [TASK])
    )


def found(page):
    """The table of a search's results. On a busy machine, a search can run out of time."""
    while not page.locator("#result_list").count():
        with page.expect_navigation():
            page.get_by_role("link", name="continue with older jobs").click()
    return page.locator("#result_list")


def test_the_operator_sees_that_no_worker_runs_and_then_that_one_does(site, sign_in):
    add_jobs(site, 20, "available", queue="emails")
    page = sign_in()
    page.goto("/admin/")
    expect(page.get_by_role("alert")).to_contain_text("No worker is running")
    page.get_by_role("link", name="Open the overview of jobs").click()
    health = page.locator("#health")
    expect(health).to_contain_text(
        re.compile(r"No worker .* emails queue. 20 jobs are due, .* waited 1 h")
    )
    site.worker()
    expect(health).to_contain_text("All is well: 1 worker is running", timeout=90_000)
    expect(page.locator("#workers")).to_contain_text("leader")


def test_only_the_commonest_error_of_5000_failures_is_retried(site, sign_in):
    add_jobs(site, 1000, "failed", error=("builtins.KeyError", "'name'"))
    add_jobs(site, 3500, "failed", error=("smtplib.SMTPServerDisconnected", "closed"))
    add_jobs(site, 500, "failed", error=("builtins.ValueError", "bad"))
    page = sign_in()
    commonest = page.locator("#failures article").first
    expect(commonest).to_contain_text("SMTPServerDisconnected")
    commonest.get_by_role("button", name="Retry these 3,500").click()
    expect(page.get_by_role("heading", name="Retry 3,500 jobs?")).to_be_visible()
    page.get_by_role("button", name="Yes, retry").click()
    expect(page.locator(".messagelist")).to_contain_text("Retried 3,500 jobs.")
    assert site.query(
        "SELECT error_type, state, count(*) FROM jobs_job GROUP BY 1, 2 ORDER BY 3"
    ) == [
        ("builtins.ValueError", "failed", 500),
        ("builtins.KeyError", "failed", 1000),
        ("smtplib.SMTPServerDisconnected", "available", 3500),
    ]
    page.goto("/admin/")
    expect(page.locator("#recent-actions-module")).to_contain_text("Retried 3,500 jobs")


def test_the_job_for_user_4711_is_found_and_cancelled_by_keyboard(site, sign_in):
    add_jobs(site, 4720, "available")
    add_jobs(site, 9, "available", arguments="[[4711%s],{}]")
    page = sign_in()
    page.get_by_role("link", name="All jobs").press("Enter")
    for text in ("4711", "user_id=4711"):
        page.get_by_role("searchbox").fill(text)
        with page.expect_navigation():
            page.keyboard.press("Enter")
        expect(found(page).locator("tbody tr")).to_have_text([re.compile(r"user_id=4711\b")])
    cancel = page.get_by_role("button", name="Cancel selected")
    expect(cancel).to_be_disabled()
    page.get_by_label("Select all jobs on this page").press("Space")
    cancel.press("Enter")
    confirm = page.get_by_role("button", name="Yes, cancel")
    expect(confirm).to_be_visible()
    page.wait_for_load_state()
    with page.expect_navigation():
        confirm.press("Enter")
    expect(found(page)).to_contain_text("cancelled")
    assert site.query("SELECT arguments FROM jobs_job WHERE state = 'cancelled'") == [
        ("[[4711],{}]",)
    ]


def test_a_hung_job_is_stopped(site, sign_in, tmp_path):
    started = tmp_path / "started"
    add_jobs(site, 1, "available", name="hang", arguments=f'[["{started}"],{{}}]')
    site.worker()
    wait_until(started.exists, timeout=90)
    page = sign_in()
    page.locator("#workers").get_by_role("button", name=f"Stop {TASK}.hang").click()
    expect(page.locator(".messagelist")).to_contain_text("told to stop")
    wait_until(lambda: states(site) == {"cancelled": 1}, timeout=60)
    page.get_by_role("link", name="All jobs").click()
    page.wait_for_url("**/admin/jobs/job/")
    page.get_by_label("State").select_option("cancelled")
    page.wait_for_url("**state=cancelled**")
    page.locator("#result_list").get_by_role("link").click()
    expect(page.locator("#attempts pre")).to_contain_text("time.sleep(3600)")


def test_a_queue_is_paused_and_resumed(site, sign_in):
    add_jobs(site, 2, "available", queue="emails")
    page = sign_in()
    page.get_by_role("button", name="Pause emails").click()
    expect(page.locator("#queues")).to_contain_text("by operator@example.com")
    add_jobs(site, 1, "available")  # Later in line, so it runs first only if the pause holds.
    site.worker()
    wait_until(lambda: states(site) == {"available": 2, "completed": 1}, timeout=90)
    page.get_by_role("button", name="Resume emails").click()
    wait_until(lambda: states(site) == {"completed": 3})


def test_a_task_is_paused_by_its_failures_and_resumed_without_javascript(site, sign_in):
    add_jobs(site, 1, "failed", error=("builtins.OSError", "down"))
    add_jobs(site, 2, "available")
    page = sign_in(java_script_enabled=False)
    page.locator("#failures").get_by_role("button", name="Pause task").press("Enter")
    expect(page.locator("#health")).to_contain_text("2 jobs are waiting for it to be resumed")
    site.worker()
    wait_until(lambda: states(site) == {"waiting": 2, "failed": 1}, timeout=90)
    page.locator("#paused-tasks").get_by_role("link", name="2", exact=True).press("Enter")
    page.locator("#result_list").get_by_role("link").first.press("Enter")
    expect(page.locator("#waiting")).to_contain_text("its task, paused by operator@example.com")
    page.get_by_role("button", name="Resume task").press("Enter")
    wait_until(lambda: states(site) == {"completed": 2, "failed": 1}, timeout=60)


def test_the_operator_finds_out_why_a_customers_jobs_wait(site, sign_in):
    site.shell(f"from {TASK} import charge\nfor _ in range(5): charge.enqueue('acme')")
    site.worker()
    wait_until(lambda: states(site) == {"completed": 2, "waiting": 3}, timeout=90)
    page = sign_in()
    page.get_by_role("link", name="Backlogs").click()
    expect(page.locator("#backlogs tbody tr")).to_contain_text(re.compile(r"acme\s*fair key\s*3"))
    page.get_by_role("link", name="Limits").click()
    expect(page.locator("#limits tbody tr")).to_contain_text("2 of 2 in 1 h")
    page.locator("#limits").get_by_role("link", name="3").click()
    expect(page.locator("#result_list tbody tr")).to_have_count(3)
    page.locator("#result_list").get_by_role("link").first.click()
    expect(page.locator("#waiting")).to_contain_text("its rate limit of 2 in 1 h")


def test_a_stored_schedule_is_found_paused_and_run(site, sign_in):
    for name in ("acme/<b>\n🎉", "globex"):
        store_schedule(site, name)
    page = sign_in()
    page.get_by_role("link", name="Stored schedules").click()
    page.get_by_role("searchbox", name="Search").fill("acme")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    page.get_by_role("button", name="Pause").click()
    expect(page.locator("#stored tbody tr")).to_contain_text("by operator@example.com")
    page.get_by_role("button", name="Run now").click()
    expect(page.locator("#stored tbody tr")).to_contain_text("run requested")
    site.worker()
    wait_until(lambda: states(site) == {"completed": 1}, timeout=90)
    page.reload()
    page.locator("#stored").get_by_role("link", name="completed").click()
    expect(page.locator("#arguments")).to_contain_text("user_id")


@pytest.mark.parametrize("java_script", [True, False])
def test_an_operator_sends_the_event_that_a_job_waits_for(site, sign_in, java_script):
    add_jobs(site, 1, "available", name="approve", arguments="[[],{}]")
    [(job_id,)] = site.query("SELECT id FROM jobs_job")
    site.worker()
    wait_until(lambda: states(site) == {"waiting": 1}, timeout=90)
    page = sign_in(java_script_enabled=java_script)
    page.goto(f"/admin/jobs/job/{job_id}/change/")
    expect(page.locator("#waiting")).to_contain_text("waiting for the event “approval”")
    page.get_by_role("button", name="Send event").click()
    payload = page.get_by_label("Payload")
    payload.fill("{ok: true}")
    page.get_by_role("button", name="Yes, send").click()
    expect(payload).to_have_accessible_description(re.compile("not valid JSON"))
    expect(payload).to_have_value("{ok: true}")
    payload.fill('{"ok": true}')
    page.get_by_role("button", name="Yes, send").click()
    expect(page.locator("#history")).to_contain_text("Sent the event “approval”.")
    wait_until(lambda: states(site) == {"completed": 1}, timeout=90)
    page.reload()
    expect(page.locator("#steps li").last).to_contain_text('{"ok": true}')
    expect(page.locator("#result")).to_contain_text('{"ok": true}')


def test_a_view_only_user_can_neither_act_nor_see_a_secret(site, sign_in):
    error = ("builtins.OSError", f"refused {SECRET}")
    add_jobs(site, 1, "failed", error=error, arguments=f'[[7,"{SECRET}"],{{}}]')
    [(job_id,)] = site.query("SELECT id FROM jobs_job")
    viewer, operator = sign_in("viewer"), sign_in()
    for url in ("/admin/jobs/", "/admin/jobs/job/", f"/admin/jobs/job/{job_id}/change/"):
        viewer.goto(url)
        expect(viewer.locator("#content")).to_contain_text("refused ••••••")
        assert SECRET not in viewer.content()
        expect(
            viewer.get_by_role("button", name=re.compile("Retry|Cancel|Pause|Run"))
        ).to_have_count(0)
        operator.goto(url)
        expect(operator.locator("#content")).to_contain_text(SECRET)
    token = viewer.locator("[name=csrfmiddlewaretoken]").first.input_value()
    form = {"action": "retry", "csrfmiddlewaretoken": token}
    refused = viewer.request.post(f"/admin/jobs/job/{job_id}/act/", form=form)
    assert refused.status == 403
    assert "CSRF" not in refused.text()
    assert states(site) == {"failed": 1}


def test_a_refresh_keeps_the_readers_place_and_says_when_it_fails(site, sign_in):
    add_jobs(site, 1, "failed", error=("builtins.OSError", "the sample"))
    page = sign_in()
    page.clock.install()
    page.reload()
    summary = page.locator("#failures summary")
    summary.press("Enter")
    add_jobs(site, 1, "failed", error=("builtins.OSError", "the sample"))
    page.clock.fast_forward(5000)
    expect(page.get_by_role("button", name="Retry these 2")).to_be_visible()
    expect(summary).to_be_focused()
    expect(page.locator("#failures pre")).to_be_visible()
    page.context.clear_cookies()
    page.clock.fast_forward(5000)
    expect(page.get_by_role("alert")).to_contain_text("out of date")


def test_every_page_fits_a_phone_in_dark_mode_with_nothing_from_elsewhere(site, sign_in):
    long = "w" * 150
    site.shell(f"import jobs.testing as j, {TASK} as t\nt.approve.enqueue({long!r})\nj.run_jobs()")
    [(waiting, wait)] = site.query("SELECT job_id, id FROM jobs_step WHERE kind = 'event'")
    add_jobs(
        site, 2, "failed", name=long, queue=long, error=(long, long), arguments=f'[["{long}"],{{}}]'
    )
    [(job_id,), _] = site.query("SELECT id FROM jobs_job WHERE state = 'failed'")
    site.shell(f"import jobs, {TASK} as t\nt.charge.enqueue({long!r})\njobs.pause(task='a.{long}')")
    site.query(
        """
        INSERT INTO jobs_hold (limit_key, expires_at)
        SELECT limit_key, now() + '1 h' FROM jobs_job WHERE limit_key IS NOT NULL
        """
    )
    store_schedule(site, long)
    pages = ["", f"{job_id}/change/", "limits/", "backlogs/", "stored-schedules/"]
    pages += [f"{waiting}/change/", f"{waiting}/event/{wait}/"]
    page = sign_in(viewport={"width": 390, "height": 800}, color_scheme="dark")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    for url in ("/admin/", "/admin/jobs/", *(f"/admin/jobs/job/{path}" for path in pages)):
        page.goto(url)
        too_wide = page.evaluate(
            """[document.documentElement, ...document.querySelectorAll(".jobs-panel")]
                .filter(box => box.scrollWidth > box.clientWidth).map(box => box.outerHTML)"""
        )
        assert not too_wide, url
    assert any(re.search(r"/jobs/admin\.(\w+\.)?css", url) for url in requests)
    assert all(url.startswith(site.url) for url in requests)
