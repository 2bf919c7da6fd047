"""Kept logs in real workers."""

from django.db import connection

from jobs import prepare
from jobs.models import Attempt, Job
from tests.jobs.kept_logs import tasks
from tests.jobs.kept_logs.helpers import kept, numbers


def test_lines_outlive_a_timeout_and_every_kind_of_crash(workers):
    crashes = {how: tasks.crash.enqueue(how) for how in tasks.ENDINGS}
    late = tasks.log_until_stopped.enqueue()
    worker = workers.burst("--concurrency=2", KEEP_LOGS="INFO", MAX_AUTO_RETRIES=0)
    for how, result in crashes.items():
        assert Attempt.objects.get(job_id=result.id).ending == "abandoned"
        assert kept(result) == [f"about to {how}"]
    assert Attempt.objects.get(job_id=late.id).ending == "timed_out"
    assert (kept(late)[0], kept(late)[-1]) == ("begun", "cleaning up")
    assert "about to" not in worker.output and "bad message" not in worker.output


def test_jobs_that_share_a_process_each_keep_only_their_own_lines(workers):
    plain = {name: tasks.plain_neighbour.enqueue(name) for name in "ab"}
    on_loop = {name: tasks.async_neighbour.enqueue(name) for name in "cd"}
    leaving = tasks.leave_a_thread.enqueue()
    meeting = prepare(tasks.meet_the_thread).after(leaving).enqueue()
    flood, snoozing = tasks.flood.enqueue(20_000), tasks.come_back.enqueue(20)
    workers.burst("--concurrency=8", "--processes=1", KEEP_LOGS="INFO")
    for name, result in plain.items():
        assert kept(result) == [f"{name} itself", f"{name} thread", f"{name} child"]
    for name, result in on_loop.items():
        assert kept(result) == [f"{name} itself", f"{name} to_thread", f"{name} sync_to_async"]
    assert (kept(leaving), kept(meeting)) == (["leaving"], ["met"])
    assert kept(flood) == [*numbers(100), 19_800, *numbers(19_900, 20_000)]
    assert kept(snoozing) == numbers(20)


def test_jobs_complete_while_their_logs_cannot_be_written(workers):
    results = [tasks.say.enqueue(f"line {number}") for number in range(3)]
    with connection.cursor() as cursor:
        cursor.execute("ALTER TABLE jobs_attemptlog RENAME version TO away")
        try:
            worker = workers.start(KEEP_LOGS="INFO")
            worker.wait_for("This worker cannot keep the logs of jobs")
            results.append(tasks.say.enqueue("line 3"))
            workers.wait_until(lambda: Job.objects.filter(state="completed").count() == 4)
        finally:
            cursor.execute("ALTER TABLE jobs_attemptlog RENAME away TO version")
    assert worker.stop() == 0
    assert list(map(kept, results)) == [[f"line {number}"] for number in range(4)]
