"""The `jobs` command and the metrics."""

import io
import json
import re
from uuid import uuid4

import pytest
from django.core.management import CommandError, call_command
from prometheus_client.parser import text_string_to_metric_families

from jobs.models import ApiKey, Job, Pause, Total
from tests.jobs.admin.rows import ago, make_job, make_jobs, make_worker

pytestmark = pytest.mark.django_db


def jobs(*arguments):
    output = io.StringIO()
    call_command("jobs", *map(str, arguments), stdout=output)
    return output.getvalue()


def test_status_gives_the_overviews_numbers_as_text_and_as_json(schedules):
    make_worker("web-1", 7, queues=["default"])
    make_jobs(3, queue="emails", at=ago(hours=1))
    make_jobs(2, "failed", error_place="a:1\n\x1b[2J")
    text = jobs("status")
    assert text.startswith(
        "! No worker is taking jobs from the emails queue. "
        "3 jobs are due, and the oldest has waited 1 h.\n"
    )
    assert re.search(r"^emails +0 +0 +3 +0 +0 +0 +0 +0 +1 h +not draining$", text, re.MULTILINE)
    assert re.search(r"^web-1:7 +default +0 of 4 .* leader$", text, re.MULTILINE)
    assert r"a:1\n\x1b[2J" in text
    data = json.loads(jobs("status", "--json"))
    assert data["healthy"] is False
    emails = data["queues"][1]
    assert (emails["name"], emails["counts"]["available"], emails["workers"]) == ("emails", 3, 0)
    assert 3600 <= emails["oldest_wait_seconds"] < 3700
    assert (data["failures"][0]["count"], data["workers"][0]["leader"]) == (2, True)
    assert [schedule["task"] for schedule in data["schedules"]] == schedules


def test_check_fails_without_a_leader_and_for_due_jobs_without_a_worker():
    with pytest.raises(CommandError, match="No worker is running"):
        jobs("check")
    make_worker(queues=["default"])
    make_job("scheduled", queue="emails")
    assert jobs("check").startswith("OK")
    make_job(queue="emails")
    with pytest.raises(CommandError, match=r"No worker .* emails queue. 1 job is due"):
        jobs("check")
    jobs("pause", "emails")
    assert re.match(r"Warning: The emails queue is paused. .*\nOK", jobs("check"))


def test_check_exits_with_1_until_a_real_worker_runs_and_when_the_database_is_away(workers):
    assert workers.manage("jobs", "check").wait() == 1
    away = workers.manage("jobs", "check", database={"NAME": "missing"})
    assert away.wait() == 1
    assert "The queue cannot be read" in away.output
    assert "Traceback" not in away.output
    workers.start().wait_for("now leads")
    assert workers.manage("jobs", "check").wait() == 0


def test_retry_and_cancel_do_what_they_can_and_name_the_rest():
    failed, done, running, missing = *map(make_job, ["failed", "completed", "running"]), uuid4()
    with pytest.raises(CommandError) as error:
        jobs("retry", "oops", done.id, missing, f"{failed.id},\r".upper())
    assert str(error.value).splitlines() == [
        "'oops' is not a valid job id.",
        f"{done.id} cannot be retried, because its state is completed.",
        f"There is no job {missing}.",
    ]
    assert Job.objects.get(id=failed.id).state == "available"
    output = jobs("cancel", failed.id, running.id)
    assert output == f"{failed.id} cancelled\n{running.id} told to stop\n"


def test_pause_and_resume_point_out_a_likely_typo():
    make_job(queue="emails")
    assert jobs("pause", "emails") == "Paused 'emails'.\n"
    assert "no jobs so far" in jobs("pause", "email")
    assert jobs("resume", "email") == "Resumed 'email'.\n"
    assert "was not paused" in jobs("resume", "email")
    assert Pause.objects.get().queue == "emails"
    with pytest.raises(CommandError, match="queue"):
        jobs("pause", "")


def test_apikey_prints_the_key_alone_and_refuses_bad_input():
    assert re.fullmatch(r"jobs_[0-9a-f]{64}\n", jobs("apikey", "CRM"))
    for arguments in [[" "], ["x" * 101], ["CRM", "--task", "no.such.task"]]:
        with pytest.raises(CommandError, match=r"NAME must|no\.such\.task"):
            jobs("apikey", *arguments)
    assert ApiKey.objects.get().name == "CRM"


def test_metrics_parse_and_hold_the_same_numbers(client):
    odd = 'a"b\\c'
    make_worker(queues=["default"])
    make_jobs(3, queue=odd, at=ago(hours=1))
    Total.objects.create(queue="default", completed=40, waited=1.5)
    response = client.get("/api/v1/metrics", headers={"X-API-Key": jobs("apikey", "p").strip()})
    assert response["Content-Type"].startswith("text/plain")
    found = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(response.text)
        for sample in family.samples
    }
    assert 3600 <= found["jobs_oldest_wait_seconds", odd] < 3700
    expected = {
        ("jobs_by_state", odd, "available"): 3,
        ("jobs_queue_workers", odd): 0,
        ("jobs_queue_workers", "default"): 1,
        ("jobs_completed_total", "default"): 40,
        ("jobs_completed_total", odd): 0,
        ("jobs_waited_seconds_total", "default"): 1.5,
        ("jobs_workers", "live"): 1,
        ("jobs_slots",): 4,
        ("jobs_leader",): 1,
        ("jobs_healthy",): 0,
    }
    assert {key: found[key] for key in expected} == expected
