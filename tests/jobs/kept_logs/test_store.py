"""Adding lines to a row, and deleting rows."""

from contextlib import closing
from uuid import UUID

import pytest
from django.db import connection
from hypothesis import given
from hypothesis import strategies as st

from jobs.conf.options import Options
from jobs.models import AttemptLog, Job
from jobs.store import bookmarks, logs, prune
from jobs.store.connection import BATCH, CallerConnection
from jobs.store.log_excerpt import LogExcerpt
from jobs.store.worker_connection import WorkerConnection
from jobs.worker.leader.cleaner import Cleaner
from tests.jobs.admin.rows import ago, make_job, make_jobs
from tests.jobs.claims import run_pass
from tests.jobs.kept_logs.helpers import add, kept, run_log


def write(*runs):
    logs.write(CallerConnection(), runs)


def add_orphans(count):
    with connection.cursor() as cursor:
        cursor.execute(f"""
            INSERT INTO jobs_attemptlog (
                job_id, attempt, first_lines, last_lines, line_count, version, claim,
                claim_line_count
            )
            SELECT gen_random_uuid(), 1, '', '', 0, 1, 1, 0 FROM generate_series(1, {count})
        """)


STRETCHES = st.tuples(st.integers(1, 250), st.sampled_from([1, 400, 32_500]), st.booleans())


@given(st.lists(STRETCHES, min_size=1, max_size=6))
def test_however_runs_are_written_the_row_has_a_start_an_end_and_a_true_count(stretches):
    row, run, written, lines = LogExcerpt(), LogExcerpt(), 0, []
    for count, size, ends_run in stretches:
        for _ in range(min(count, 200_000 // size)):
            lines.append(b"%*d" % (size, len(lines)))
            run.add(lines[-1])
        row = LogExcerpt.from_columns(**row.to_columns())
        row.extend(run, written)
        run, written = (LogExcerpt(), 0) if ends_run else (run, run.count)
    assert row.first == lines[: len(row.first)]
    assert list(row.last) == lines[len(row.first) + row.left_out :]
    assert [*row.first, *row.last][-1] == lines[-1]
    assert len(row.first) <= 100 >= len(row.last)
    assert len(b"\n".join([*row.first, *row.last])) <= 64_000


def test_a_write_whose_reply_was_lost_repeats_no_line(db):
    run = run_log(job := make_job(), "one")
    write(run)
    run.written = 0
    add(run, "two")
    write(run)
    assert kept(job) == ["one", "two"]


def test_two_workers_that_add_to_one_row_at_once_lose_no_line(db):
    job = make_job()
    slower, faster = run_log(job, "slower"), run_log(job, "faster", claim=2)

    class Overtaken(CallerConnection):
        def query(self, sql, params=None):
            if sql == logs.WRITE:
                write(faster)
            return super().query(sql, params)

    logs.write(Overtaken(), [slower])
    assert (slower.is_written, kept(job)) == (False, ["faster"])
    write(slower)
    add(faster, "faster again")
    write(faster)
    assert kept(job) == ["faster", "slower", "faster again"]


def test_a_job_keeps_the_logs_of_its_latest_fifty_attempts(db):
    job, other = make_job(), make_job()
    write(run_log(other, "other"))
    for attempt in (1, 2, 3, 52):
        write(run_log(job, "line", attempt=attempt))
    assert {each.attempt for each in AttemptLog.objects.filter(job=job)} == {3, 52}
    assert kept(other) == ["other"]


def test_the_log_of_a_deleted_job_is_dropped(db):
    run = run_log(make_job(), "line")
    Job.objects.all().delete()
    write(run)
    assert run.is_written and not AttemptLog.objects.exists()


def test_logs_are_deleted_with_their_job(db):
    old, new = make_job("completed", at=ago(days=2)), make_job("completed")
    write(run_log(old, "old"), run_log(new, "new"))
    prune.delete_old_jobs(CallerConnection(), Options(), [str(old.id)])
    assert (kept(old), kept(new)) == ([], ["new"])


def test_logs_whose_job_was_deleted_without_them_are_swept_up(db):
    write(run_log(job := make_job(), "line"))
    add_orphans(2 * BATCH + 1)
    run_pass(Cleaner)
    assert [each.job_id for each in AttemptLog.objects.all()] == [job.id]


def test_the_sweep_reaches_an_old_orphan_however_fast_new_logs_come(db):
    write(run_log(orphan := make_job(id=UUID(int=1)), "line"))
    with_logs = make_jobs(BATCH + 1)
    write(*(run_log(job, "line") for job in with_logs))
    Job.objects.filter(id=orphan.id).delete()
    run_pass(Cleaner)
    write(*(run_log(job, "line") for job in make_jobs(BATCH + 1)))
    run_pass(Cleaner)
    assert kept(orphan) == []


@pytest.mark.django_db(transaction=True)
def test_plans_that_were_made_on_an_empty_table_read_few_rows():
    rows_read = """
        SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
        WHERE relname ^@ 'jobs_attemptlog' OR relname ^@ 'jobs_job'
    """
    with closing(WorkerConnection(30)) as db:

        def count_rows_read(action):
            with db.atomic():
                [(before,)] = db.query(rows_read)
                action()
                return db.query(rows_read)[0][0] - before

        job = make_job()
        logs.write(db, [run_log(job, "first")])
        prune.delete_orphans(db, bookmarks.START)
        logs.write(db, [run_log(each, "line") for each in make_jobs(5000)])
        runs = [run_log(job, "later", attempt=60, claim=claim) for claim in (2, 3)]
        assert count_rows_read(lambda: [logs.write(db, [run]) for run in runs]) < 20
        assert count_rows_read(lambda: prune.delete_orphans(db, bookmarks.START)) < 4 * BATCH
