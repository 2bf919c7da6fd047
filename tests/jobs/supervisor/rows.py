"""Claimed jobs for tests that need no database."""

from jobs.store.rows import JobRow
from jobs.worker.supervisor.claimed_job import ClaimedJob


def job_row(id="job", **values):
    defaults = dict.fromkeys(JobRow._fields) | {
        "id": id,
        "claim": 1,
        "task": "tests.project.tasks.echo",
        "queue": "default",
        "attempt": 1,
        "failures": 0,
        "abandons": 0,
        "suspect": False,
    }
    return JobRow(**defaults | values)


def ended_job(id, result="null"):
    job = ClaimedJob(job_row(id), now=0)
    job.end({"id": id, "claim": 1, "state": "completed", "result": result}, now=1)
    return job
