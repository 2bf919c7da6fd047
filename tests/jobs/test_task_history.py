"""What workers record for the tasks' pages."""

import math
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest
from django.core import serializers
from django.db import connection, transaction
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

import jobs
from jobs.models import TaskCounts, Total
from jobs.reports.clock import database_now
from jobs.reports.task_history import read_task_history
from jobs.store import histograms, task_history
from jobs.store.connection import CallerConnection
from jobs.store.metrics import QueueCounts, delete_old_counts
from jobs.store.rows import JobRow
from jobs.store.task_history import DAY, HOUR, MINUTE
from jobs.store.worker_connection import WorkerConnection
from jobs.worker.leader.cleaner import Cleaner
from tests.jobs.claims import run_pass
from tests.project import tasks

TASK = "shop.tasks.ship"


def claimed(task=TASK, queue="default", waited=0):
    row = {"task": task, "queue": queue, "run_at": 1000, "attempted_at": 1000 + waited}
    return JobRow(**dict.fromkeys(JobRow._fields) | row)


def figures(task=TASK, period="hour"):
    return read_task_history([task], database_now())[period].total


@given(st.lists(st.floats(0.001, 40 * 86_400), min_size=1), st.sampled_from([50, 95]))
def test_a_percentile_of_merged_histograms_is_within_a_tenth(durations, percent):
    parts = [[], [], []]
    for number, seconds in enumerate(durations):
        histograms.add_duration(parts[number % 3], seconds)
    exact = sorted(durations)[math.ceil(len(durations) * percent / 100) - 1]
    assert histograms.percentile(histograms.merge(parts), percent) == pytest.approx(exact, rel=0.1)


def test_any_duration_has_a_bin():
    histogram = []
    assert histograms.percentile(histogram, 50) is None
    for seconds in (0, 1e12):
        histograms.add_duration(histogram, seconds)
    assert (histogram[0], histogram[-1], len(histogram)) == (1, 1, 130)


@pytest.mark.parametrize(
    ("ending", "state", "seconds", "counted"),
    [
        (None, "completed", 2, {"completed", "runs"}),
        ("failed", "retryable", 2, {"retried", "runs"}),
        ("failed", "failed", 2, {"failed", "runs"}),
        ("timed_out", "retryable", 2, {"retried", "runs"}),
        ("timed_out", "failed", 2, {"failed", "runs"}),
        ("abandoned", "available", 2, {"retried", "runs"}),
        ("abandoned", "available", None, {"retried"}),
        ("failed", "cancelled", 2, {"runs"}),
        ("cancelled", "cancelled", 2, {"runs"}),
        ("interrupted", "available", 2, {"runs"}),
        ("snoozed", "scheduled", 2, {"runs"}),
        ("suspended", "waiting", 2, {"runs"}),
        ("not_started", "available", 0, set()),
    ],
)
def test_what_each_ending_counts_as(db, ending, state, seconds, counted):
    counts = QueueCounts()
    counts.count_outcome(claimed(), ending, state, seconds)
    counts.flush(CallerConnection())
    rows = TaskCounts.objects.values("completed", "retried", "failed", "runs")
    assert [{name for name, count in row.items() if count} for row in rows] == [counted] * 3


def test_the_runs_of_several_workers_add_up_in_every_period(db):
    for count, seconds in [(60, 0.2), (34, 0.002), (6, 30)]:
        counts = QueueCounts()
        for _ in range(count):
            counts.count_start(claimed(waited=10 * seconds))
            counts.count_outcome(claimed(), None, "completed", seconds)
        counts.flush(CallerConnection())
        counts.flush(CallerConnection())
    for period in ("hour", "day", "week"):
        total = figures(period=period)
        assert total.completed == 100
        assert total.running == pytest.approx((0.2, 30), rel=0.1)
        assert total.waiting == pytest.approx((2, 300), rel=0.1)


def test_a_worker_with_nothing_to_report_sends_no_statement(db, django_assert_num_queries):
    counts = QueueCounts()
    counts.count_start(claimed())
    with django_assert_num_queries(2):
        for _ in range(3):
            counts.flush(CallerConnection())


def test_a_refused_write_is_made_up_for_and_nothing_is_counted_twice(transactional_db):
    counts = QueueCounts()
    counts.count_outcome(claimed(), None, "completed", 1)
    with closing(WorkerConnection(statement_timeout=60)) as db:
        db.query("SET lock_timeout = 1")
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("LOCK jobs_taskcounts")
            with pytest.raises(Exception, match="lock timeout"):
                counts.flush(db)
        assert Total.objects.get().completed == 1
        counts.flush(db)
    assert Total.objects.get().completed == figures().completed == 1


def test_a_path_that_is_too_long_for_the_index_costs_no_other_task_its_figures(db):
    too_long, odd = random.Random(0).randbytes(2000).hex(), "größe.'%s\\\"🙂" + "é" * 1000
    counts = QueueCounts()
    for path in (too_long, odd, TASK):
        counts.count_outcome(claimed(path), None, "completed", 1)
    counts.flush(CallerConnection())
    assert {row.task for row in TaskCounts.objects.all()} == {odd, TASK}


def test_workers_that_write_at_once_neither_deadlock_nor_lose_counts(transactional_db):
    paths = [f"shop.tasks.task_{number}" for number in range(40)]

    def work(order):
        with closing(WorkerConnection(statement_timeout=60)) as db:
            db.query("SET lock_timeout = 0")
            counts = QueueCounts()
            for _ in range(15):
                for path in order:
                    counts.count_outcome(claimed(path, queue=order[0]), None, "completed", 1)
                counts.flush(db)

    with ThreadPoolExecutor() as pool:
        list(pool.map(work, [paths, paths[::-1]]))
    for span in (MINUTE, HOUR):
        rows = TaskCounts.objects.filter(span=span)
        assert sum(row.completed for row in rows) == 1200
        assert sum(sum(row.running_times) for row in rows) == 1200


def test_the_cleaner_keeps_two_hours_of_minutes_and_eight_days_of_hours(db):
    for span, hours in [(MINUTE, 1.9), (MINUTE, 2.1), (HOUR, 191), (HOUR, 193), (DAY, 194)]:
        start = timezone.now() - timedelta(hours=hours)
        TaskCounts.objects.create(
            task=str(hours), span=span, start=start, waiting_times=[], running_times=[]
        )
    run_pass(Cleaner)
    assert {row.task for row in TaskCounts.objects.all()} == {"1.9", "191"}


def test_writing_and_cleaning_read_no_other_rows(transactional_db):
    rows_read = """
        SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
        WHERE relname ^@ 'jobs_taskcounts'
    """

    def write_and_clean():
        task_history.add_tallies(db, {TASK: task_history.TaskTally(started=1)})
        delete_old_counts(db)

    with closing(WorkerConnection(statement_timeout=60)) as db:
        write_and_clean()  # The plans are made while the table is empty.
        db.query("""
            INSERT INTO jobs_taskcounts (span, start, task, waiting_times, running_times)
            SELECT span, now(), n, '{}', '{}'
            FROM generate_series(1, 2000) AS n, unnest(ARRAY[60, 3600]) AS span
        """)
        with db.atomic():
            [(before,)] = db.query(rows_read)
            write_and_clean()
            assert db.query(rows_read)[0][0] - before < 10


def test_a_real_worker_records_each_task_and_the_figures_outlive_the_jobs(workers):
    jobs.enqueue_many([jobs.prepare(tasks.sleep, 0.3), jobs.prepare(tasks.fail_until, 3)])
    assert workers.start("--burst", "--concurrency=2", "--processes=1").wait() == 0
    with connection.cursor() as cursor:
        cursor.execute("DELETE FROM jobs_job")
    slept, retried = figures(tasks.sleep.module_path), figures(tasks.fail_until.module_path)
    assert (slept.completed, slept.failure_rate) == (1, 0)
    assert slept.running.median > 0.27
    assert slept.waiting.median > 0
    assert (retried.completed, retried.retried, retried.failure_rate) == (1, 2, 2 / 3)


def test_the_figures_survive_a_dump_and_a_load(db):
    counts = QueueCounts()
    counts.count_start(claimed(waited=3))
    counts.count_outcome(claimed(), None, "completed", 2)
    counts.flush(CallerConnection())
    before, dump = figures(), serializers.serialize("json", TaskCounts.objects.all())
    TaskCounts.objects.all().delete()
    for row in serializers.deserialize("json", dump):
        row.save()
    assert figures() == before
    assert before.running.median == pytest.approx(2, rel=0.1)
