"""Rows as workers would have left them, for situations that take too long to bring about."""

from datetime import timedelta
from types import SimpleNamespace

from django.db import connection
from django.utils import timezone
from uuid_utils.compat import uuid7

from jobs.models import Attempt, Dependency, Job, Step, Worker
from jobs.store.payload import dumps
from jobs.store.states import FINISHED

TASK = "tests.jobs.admin.tasks.notify"


def ago(**span):
    return timezone.now() - timedelta(**span)


def build_job(state="available", args=(), kwargs=None, at=None, **fields):
    at = at or timezone.now()
    row = {"id": uuid7(), "task": TASK, "queue": "default", "created_at": at, "run_at": at}
    if state in ("running", "retryable", "completed", "failed"):
        row |= {"attempt": 1, "started_at": at, "attempted_at": at, "worker": "host:1:a"}
    if state in ("retryable", "failed"):
        row |= {"failures": 1, "error_type": "builtins.ValueError", "error_message": "boom"}
        row |= {"error_place": "shop.tasks:12"}
    if state in FINISHED:
        row["finished_at"] = at
    if state == "running":
        row["claim"] = 1
    return Job(state=state, arguments=dumps([args, kwargs or {}]), **row | fields)


def make_jobs(count, state="available", **fields):
    """Copies one job in SQL, which is many times quicker than the ORM. Returns them in order."""
    first = make_job(state, **fields)
    ids = [uuid7() for _ in range(count - 1)]
    columns = ", ".join(field.column for field in Job._meta.fields[1:])
    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO jobs_job (id, {columns}) SELECT copy, {columns} "
            "FROM jobs_job, unnest(%s::uuid[]) copy WHERE id = %s",
            [ids, first.id],
        )
    return [first, *(SimpleNamespace(id=job_id) for job_id in ids)]


def make_job(state="available", traceback=None, **fields):
    job = build_job(state, **fields)
    job.save(force_insert=True)
    if traceback:
        make_attempt(job, job.attempt, traceback)
    return job


def make_attempt(job, number, traceback, **fields):
    row = {
        "ending": "failed",
        "worker": job.worker,
        "started_at": job.attempted_at,
        "finished_at": job.attempted_at + timedelta(seconds=2),
        "error_type": job.error_type or "builtins.OSError",
        "error_message": job.error_message or "",
    }
    return Attempt.objects.create(job=job, number=number, traceback=traceback, **row | fields)


def make_dependent(*upstream, always=False, **fields):
    job = make_job("waiting", blocked=True, **fields)
    Dependency.objects.bulk_create(
        Dependency(job=job, upstream=other, always=always, met=other.state == "completed")
        for other in upstream
    )
    return job


def make_step(job, name, value=None, kind="step", **fields):
    row = {"started_at": timezone.now()}
    if kind in ("step", "sent"):
        row |= {"value": dumps(value), "finished_at": row["started_at"]}
    return Step.objects.create(job_id=job.id, kind=kind, name=name, **row | fields)


def make_steps(job, count, value=None):
    with connection.cursor() as cursor:
        cursor.execute(
            "INSERT INTO jobs_step (job_id, kind, name, value, started_at, finished_at) "
            "SELECT %s, 'step', 'step ' || n, %s, now(), now() FROM generate_series(1, %s) n",
            [job.id, dumps(value), count],
        )


def make_worker(host="host", pid=1, silent_for=0, **fields):
    row = {
        "id": f"{host}:{pid}:a",
        "queues": [],
        "concurrency": 4,
        "processes": 4,
        "stopping": False,
        "started_at": ago(hours=1),
        "heartbeat_at": ago(seconds=silent_for),
        "expires_at": ago(seconds=silent_for - 300),
    }
    return Worker.objects.create(host=host, pid=pid, **row | fields)
