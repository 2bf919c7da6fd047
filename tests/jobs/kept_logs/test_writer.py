"""The supervisor's writer on a real connection, while the database refuses what it writes."""

import math
import time
from contextlib import closing
from types import SimpleNamespace

import pytest
from django.db import connection, transaction
from psycopg.errors import LockNotAvailable

from jobs.conf.options import Options
from jobs.store.worker_connection import WorkerConnection
from jobs.worker.supervisor import log_writer
from tests.jobs.admin.rows import make_job
from tests.jobs.kept_logs.helpers import kept, run_log

NO_RUNNERS = SimpleNamespace(running_jobs=list)


@pytest.fixture
def writer(transactional_db):
    with closing(WorkerConnection(30)) as db:
        db.open()
        yield log_writer.LogWriter(db, NO_RUNNERS, Options(keep_logs=20))


def execute(sql):
    with connection.cursor() as cursor:
        cursor.execute(sql)


def test_without_the_option_the_writer_is_never_due():
    assert log_writer.LogWriter(None, NO_RUNNERS, Options()).next_at == math.inf


def test_with_no_lines_it_sends_no_statement():
    writer = log_writer.LogWriter(None, NO_RUNNERS, Options(keep_logs=20))
    writer.step(now := time.monotonic())
    assert writer.next_at == now + log_writer.RUNNING_INTERVAL
    assert not any(duty.failures for duty in writer.duties)


def test_a_locked_table_makes_it_pause_and_loses_no_line(writer):
    writer.add(run_log(job := make_job(), "line"))
    with transaction.atomic(), pytest.raises(LockNotAvailable):
        execute("LOCK TABLE jobs_attemptlog")
        writer.step(now := time.monotonic())
    assert writer.next_at >= now + log_writer.PAUSE
    writer.step(writer.next_at)
    assert kept(job) == ["line"]


def test_a_log_that_is_refused_holds_up_no_other(writer, caplog):
    jobs = [make_job() for _ in range(3)]
    for job, text in zip(jobs, ["fine", "refused", "fine"], strict=True):
        writer.add(run_log(job, text))
    execute("ALTER TABLE jobs_attemptlog ADD CONSTRAINT picky CHECK (first_lines !~ 'refused')")
    try:
        writer.write_before_exit()
    finally:
        execute("ALTER TABLE jobs_attemptlog DROP CONSTRAINT picky")
    assert list(map(kept, jobs)) == [["fine"], [], ["fine"]]
    assert f"cannot keep the log of job {jobs[1].id}" in caplog.text


def test_the_oldest_logs_are_dropped_when_too_many_wait(writer, monkeypatch, caplog):
    monkeypatch.setattr(log_writer, "MOST_WAITING_BYTES", 2.5 * log_writer.OVERHEAD)
    jobs = [make_job() for _ in range(4)]
    for job in jobs:
        writer.add(run_log(job, "line"))
    writer.write_before_exit()
    assert list(map(kept, jobs)) == [[], [], ["line"], ["line"]]
    assert caplog.text.count("the oldest are dropped") == 1
