from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from jobs.reports.sql import fetch_all
from jobs.reports.suspension import read_wait
from tests.jobs.admin.rows import make_job, make_jobs, make_step, make_steps


def test_a_wait_is_found_without_walking_through_the_steps_of_other_jobs(db):
    waiting = {"blocked": True, "step_kind": "event", "step_name": "review"}
    make_jobs(3000, "waiting", **waiting)
    with connection.cursor() as cursor:
        cursor.execute(
            "INSERT INTO jobs_step (job_id, kind, name, started_at) "
            "SELECT id, step_kind, step_name, now() FROM jobs_job"
        )
        job = make_job("waiting", **waiting)
        make_steps(job, 1000)
        step = make_step(job, "review", kind="event")
        cursor.execute("ANALYZE jobs_step")
    with CaptureQueriesContext(connection) as queries:
        assert read_wait(job, timezone.now()).step == step
    assert "jobs_step_pkey" not in str(fetch_all(f"EXPLAIN {queries[0]['sql']}"))
