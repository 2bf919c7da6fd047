"""A web process that has today's code before the database has today's tables."""

from django.db import connection

from jobs.models import Job
from tests.jobs.admin.conftest import LIST, OVERVIEW, page_of
from tests.jobs.admin.rows import make_job


def test_pages_and_buttons_ask_for_the_migration(operator):
    job = make_job("failed")
    with connection.cursor() as cursor:
        cursor.execute("DROP TABLE jobs_attemptlog, jobs_taskcounts, jobs_usedform")
    responses = [operator.get(url) for url in (OVERVIEW, page_of(job), f"{LIST}tasks/")]
    responses.append(operator.post(f"{LIST}{job.id}/act/", {"form_id": "1", "action": "retry"}))
    assert ["manage.py migrate" in response.text for response in responses] == [True] * 4
    assert Job.objects.get().state == "failed"
