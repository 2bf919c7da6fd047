"""The jobs that a release enqueues for the upgrade, and what any version can read of them."""

from datetime import timedelta

from django.db import connection, transaction
from django.utils import timezone
from django.utils.module_loading import import_string

import jobs
from shop import tasks

# Key order, floats and large numbers must survive, which they would not in a jsonb column.
AWKWARD = {"z": 1.0, "a": [1e300, 2**70, None], "é": "\u0000 \U0001f600"}


def enqueue_all_kinds():
    """Returns each job's id, under a name for what is to become of it."""
    completed = tasks.echo.using(priority=7).enqueue(AWKWARD, password="dummy")
    failed = tasks.fail_for_good.enqueue()
    tomorrow = tasks.echo.using(run_after=timezone.now() + timedelta(days=1))
    cancelled = tomorrow.enqueue()
    jobs.cancel(cancelled.id)
    jobs.pause("paused")
    return _ids(
        completed=completed,
        failed=failed,
        cancelled=cancelled,
        scheduled=tomorrow.enqueue(),
        retryable=tasks.fail_for_now.enqueue(),
        snoozed=tasks.snooze.enqueue(),
        timed_out=tasks.overrun.enqueue(),
        crashed=tasks.crash.enqueue(),
        unstorable=tasks.return_an_object.enqueue(),
        too_large=tasks.return_too_much.enqueue(),
        unknown=tasks.newly_deployed.enqueue(),
        stopped=tasks.hold.enqueue(),
        interrupted=(interrupted := tasks.hold.enqueue()),
        dependent=jobs.prepare(tasks.collect).after(completed, interrupted).enqueue(),
        stalled=jobs.prepare(tasks.collect).after(failed).enqueue(),
        unique=tasks.reindex.using(queue_name="paused").enqueue(7),
        within_rate=tasks.call_partner.enqueue(),
        over_rate=tasks.call_partner.enqueue(),
        within_limit=tasks.export.enqueue("acme"),
        over_limit=tasks.export.enqueue("acme"),
    )


def _ids(**results):
    return {name: result.id for name, result in results.items()}


def enqueue_duplicate():
    return tasks.reindex.enqueue(order=7).id


def enqueue_by_path(path, queue):
    return import_string(path).using(queue_name=queue).enqueue().id


def keys_of_sample_jobs():
    """The unique key and the limit that this version stores for each of some calls."""
    send_email = import_string("eventail.mail.tasks.send_email")
    calls = [
        (tasks.reindex, [1], {}),
        (tasks.reindex, [], {"order": 2, "deep": False}),
        (tasks.reindex, [AWKWARD, True], {}),
        (tasks.refresh, ["acme", "edited"], {}),
        (tasks.export, ["acme"], {}),
        (tasks.export, [AWKWARD], {}),
        (tasks.call_partner, [], {}),
        (send_email, ["invites.invite", "1"], {}),
    ]
    ways = [
        lambda task, args, kwargs: task.enqueue(*args, **kwargs),
        lambda task, args, kwargs: jobs.enqueue_many([jobs.prepare(task, *args, **kwargs)])[0],
    ]
    return [_keys_of(enqueue, call) for enqueue in ways for call in calls]


def _keys_of(enqueue, call):
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(
            "SELECT task, unique_key, limit_key, max_running, rate_count, rate_seconds"
            " FROM jobs_job WHERE id = %s",
            [enqueue(*call).id],
        )
        keys = cursor.fetchone()
        transaction.set_rollback(True)
    return keys


def results():
    """Every job as Django's Tasks API shows it. A stored path that does not import raises."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT id::text, task FROM jobs_job")
        return {id: _describe(import_string(path).get_result(id)) for id, path in cursor.fetchall()}


def _describe(result):
    times = (result.enqueued_at, result.started_at, result.last_attempted_at, result.finished_at)
    return {
        "task": [result.task.module_path, result.task.queue_name, result.task.priority],
        "arguments": repr([result.args, result.kwargs]),
        "status": result.status,
        "return_value": repr(result.return_value) if result.status == "SUCCESSFUL" else None,
        "errors": [error.exception_class.__name__ for error in result.errors],
        "tracebacks": [error.traceback for error in result.errors],
        "workers": result.worker_ids,
        "times": [time and time.isoformat() for time in times],
    }
