"""The admin's pages on a large queue: python -m benchmarks.admin [--jobs 1000000]

Pages are fetched in-process, through all middleware, by a user whose secrets are masked. The
yardstick is a stock ModelAdmin with the same columns, filters and search on the same table.
Exits 1 if a page of the queue's admin passes its budget.
"""

import argparse
import json
import os
import statistics
import sys
import time
from collections.abc import Iterator
from typing import Any

import django

from tests.support.postgres import Cluster

PAGE_BUDGET, SEARCH_BUDGET = 0.25, 2.0
RUNS = 5
MOST_STEPS = 10_000
LIST = "/admin/jobs/job/"

# Job n of `jobs`, oldest first, over eight days. A tenth have failed: half of them in one old
# outage, half scattered. The newest `backlog` are available. One task and one queue are rare.
# With `keys`, that backlog waits instead: half under five limit keys, and half under the rest.
FILL = """
    INSERT INTO jobs_job (
        id, task, queue, state, arguments, result, created_at, run_at, started_at, attempted_at,
        finished_at, attempt, failures, worker, error_type, error_message, error_place, blocked,
        paused, fair_key, limit_key, limit_label, max_running, rate_count, rate_seconds
    )
    SELECT
        (lpad(to_hex((extract(epoch FROM at) * 1000)::bigint), 12, '0') || '7'
            || left(md5(n::text), 19))::uuid,
        CASE WHEN n %% 100000 = 3 THEN 'shop.tasks.close_year'
            WHEN n < %(jobs)s / 10 THEN 'shop.tasks.import_orders'
            ELSE 'shop.tasks.task_' || n %% 7 END,
        CASE WHEN n %% 100000 = 3 THEN 'yearly'
            ELSE (ARRAY['default', 'emails', 'images'])[n %% 3 + 1] END,
        CASE WHEN key IS NULL THEN state ELSE 'waiting' END,
        format('[[],{"user_id":%%s,"to":"user%%s@example.com","token":"%%s"}]', n, n, md5(n::text)),
        CASE WHEN state = 'completed' THEN 'null' END,
        at, at, ran, ran, CASE WHEN state IN ('completed', 'failed', 'cancelled') THEN at END,
        CASE WHEN failing THEN 3 WHEN ran IS NULL THEN 0 ELSE 1 END,
        CASE WHEN failing THEN 3 ELSE 0 END,
        CASE WHEN ran IS NOT NULL THEN 'host:4242:1a2b3c4d' END,
        CASE WHEN failing THEN 'shop.errors.Error' || n %% 11 END,
        CASE WHEN failing THEN 'The server refused order ' || n || ': connection reset' END,
        CASE WHEN failing THEN 'shop.tasks:' || 100 + n %% 11 END,
        state = 'waiting', key IS NOT NULL AND n %% 7 = 6,
        'tenant-' || key, md5(key::text), '["vendor","account-' || key || '"]',
        key * 0 + 2, key * 0 + 1, key * 0 + 3600
    FROM generate_series(1, %(jobs)s) n,
    LATERAL (SELECT now() - (1 - n::float8 / %(jobs)s) * interval '8 days' AS at, CASE
        WHEN n BETWEEN %(jobs)s / 20 + 1 AND %(jobs)s / 10 OR n %% 19 = 0 THEN 'failed'
        WHEN n %% 199 = 0 THEN 'retryable' WHEN n %% 197 = 0 THEN 'cancelled'
        WHEN n %% 193 = 0 THEN 'scheduled' WHEN n %% 97 = 0 THEN 'waiting'
        WHEN n > %(jobs)s - %(backlog)s THEN 'available' ELSE 'completed' END AS state) basics,
    LATERAL (SELECT state IN ('failed', 'retryable') AS failing,
        CASE WHEN state IN ('completed', 'failed', 'retryable') THEN at END AS ran,
        CASE WHEN state <> 'available' OR %(keys)s = 0 THEN NULL
            WHEN n %% 2 = 0 THEN n %% 5 ELSE n / 2 %% nullif(%(keys)s, 0) END AS key) more;

    INSERT INTO jobs_attempt (
        job_id, number, ending, worker, started_at, finished_at, error_type, error_message,
        traceback
    )
    SELECT id, attempt, 'failed', worker, attempted_at, attempted_at, error_type, error_message,
        repeat(E'  File "shop/tasks.py", line 100, in send\\n    send(order)\\n', 10)
    FROM jobs_job WHERE error_type IS NOT NULL;

    INSERT INTO jobs_dependency (job_id, upstream_id, always)
    SELECT id, previous, false FROM (
        SELECT id, blocked, lag(id) OVER (ORDER BY id) AS previous FROM jobs_job
    ) pairs WHERE blocked;

    INSERT INTO jobs_minute (minute, queue, started, completed, retried, failed, waited, backlog)
    SELECT date_trunc('minute', now()) - n * interval '1 minute', queue, 30, 27, 1, 2, 9, 100
    FROM generate_series(0, 8 * 24 * 60) n, unnest(ARRAY['default', 'emails', 'images']) queue;

    INSERT INTO jobs_total (queue) SELECT DISTINCT queue FROM jobs_job
"""

# Every key has used up its rate, and one in a hundred is held. There are as many stored schedules
# as keys, of which a few are paused or broken.
FILL_FOR_KEYS = """
    INSERT INTO jobs_limitkey (
        limit_key, max_running, rate_count, rate_seconds, numbers_from, review_at
    )
    SELECT md5(n::text), 2, 1, 3600, now(), now() FROM generate_series(0, %(keys)s - 1) n;

    INSERT INTO jobs_start (limit_key, expires_at)
    SELECT limit_key, now() + interval '1 hour' FROM jobs_limitkey;

    INSERT INTO jobs_hold (limit_key, expires_at)
    SELECT md5(n::text), now() + interval '2 hours' FROM generate_series(1, %(keys)s - 1, 100) n;

    INSERT INTO jobs_taskpause (task, paths, paused_by, paused_at)
    VALUES ('shop.tasks.task_6', '["shop.tasks.task_6"]', 'operator', now());

    INSERT INTO jobs_storedschedule (
        name, task, arguments, scope, cron, cron_timezone, next_at, last_at, job_id, paused_at,
        error
    )
    SELECT 'report/' || md5(n::text), 'shop.tasks.task_' || n %% 7, arguments, '', '0 7 * * *',
        'UTC', now() + interval '1 hour', now(), id, CASE WHEN n %% 5000 = 0 THEN now() END,
        CASE WHEN n %% 1000 = 1 THEN 'KeyError: no such plan' END
    FROM (SELECT *, row_number() OVER () AS n FROM jobs_job LIMIT %(keys)s) job
"""

# The backlog waits for events instead. Three of those jobs have also done much before that: many
# small steps, nearly 32 MiB of values, and a wait for a tenth of all jobs as its children.
FILL_FOR_STEPS = """
    UPDATE jobs_job SET
        state = 'waiting', blocked = true, step_kind = 'event', step_name = 'review',
        started_at = run_at, attempted_at = run_at
    WHERE state = 'available';

    INSERT INTO jobs_step (job_id, kind, name, value, started_at, finished_at)
    SELECT id, 'step', 'invite ' || n, format(
        '{"guest":%%s,"token":"%%s","page":"%%s"}', n, md5(n::text),
        (SELECT string_agg(md5(n || ' ' || part), '') FROM generate_series(1, parts) part)
    ), now(), now()
    FROM (VALUES (%(small)s::uuid, 1), (%(large)s::uuid, 100)) job (id, parts),
        generate_series(1, %(steps)s - 1) n;

    WITH children AS (SELECT id FROM jobs_job WHERE state = 'completed' LIMIT %(children)s),
    wait AS (
        INSERT INTO jobs_step (job_id, kind, name, value, started_at, finished_at)
        SELECT %(parent)s, 'jobs', 'pack', json_build_object('ids', json_agg(id)), now(), now()
        FROM children RETURNING id
    )
    INSERT INTO jobs_dependency (job_id, upstream_id, always, met, step_id, is_child)
    SELECT %(parent)s, children.id, true, true, wait.id, true FROM children, wait;

    INSERT INTO jobs_step (job_id, kind, name, started_at)
    SELECT id, step_kind, step_name, now() FROM jobs_job WHERE step_kind = 'event'
"""

urlpatterns: list[Any] = []


def set_up(address: dict[str, Any]) -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.project.settings"
    os.environ["TEST_DATABASE"] = json.dumps(address | {"NAME": "postgres"})
    os.environ["TEST_SETTINGS"] = json.dumps({"ROOT_URLCONF": __name__})
    django.setup()
    from django.contrib import admin
    from django.core.management import call_command
    from django.urls import path

    from jobs.models import Job

    stock = admin.AdminSite("stock")
    stock.register(
        Job,
        list_display=["task", "arguments", "state", "attempt", "run_at", "error_message"],
        list_filter=["state", "queue", "task", "error_type"],
        search_fields=["task", "arguments", "error_message"],
        list_per_page=50,
    )
    urlpatterns.extend([path("admin/", admin.site.urls), path("stock/", stock.urls)])
    call_command("migrate", verbosity=0)


def fill(jobs: int, backlog: int, keys: int) -> None:
    from django.db import connection

    with connection.cursor() as cursor:
        cursor.execute("TRUNCATE jobs_job, jobs_attempt, jobs_dependency, jobs_minute, jobs_total")
        cursor.execute("TRUNCATE jobs_limitkey, jobs_taskpause, jobs_storedschedule, jobs_step")
        cursor.execute(FILL, {"jobs": jobs, "backlog": backlog, "keys": keys})
        if keys:
            cursor.execute(FILL_FOR_KEYS, {"keys": keys})
        cursor.execute("VACUUM ANALYZE")
        cursor.execute("CHECKPOINT")


def pages(jobs: int) -> Iterator[tuple[str, str | None]]:
    """Each of our URLs, with the query that asks the stock list for the same."""
    from jobs.models import Job
    from jobs.store.states import State

    middle = Job.objects.order_by("id").values_list("id", flat=True)[jobs // 2]
    failed = Job.objects.filter(state="failed").latest("id").id
    yield from [("/admin/", None), ("/admin/jobs/", None), ("/admin/jobs/?range=week", None)]
    yield from [(f"{LIST}limits/", None), (f"{LIST}backlogs/", None)]
    yield from [(f"{LIST}{failed}/change/", None), (LIST, "")]
    yield f"{LIST}?before={middle}", f"p={jobs // 100}"
    for query in [
        *(f"state={state}" for state in State.values),
        "queue=emails",
        "queue=yearly",
        "queue=yearly&state=completed",
        "queue=yearly&state=available",
        "queue=emails&state=failed",
        "task=shop.tasks.task_1",
        "task=shop.tasks.import_orders",
        "task=shop.tasks.close_year",
        "task=shop.tasks.task_1&state=failed",
    ]:
        yield f"{LIST}?{query}", query
    yield f"{LIST}?error=shop.errors.Error3", "error_type=shop.errors.Error3"
    for query in ["hour", "day", "older", "finished-hour", "day&state=failed"]:
        yield f"{LIST}?time={query}", None
    for text in [str(failed), "4711", "user4711@example.com", "connection reset", "no such text"]:
        yield f"{LIST}?q={text}", f'q="{text}"'
    yield f"{LIST}?q=user_id=4711", None


def pages_for_keys(jobs: int) -> Iterator[tuple[str, str | None]]:
    """The pages that limits, fair keys, a paused task and stored schedules add to, or slow down."""
    from jobs.models import Job

    urls = ["/admin/", "/admin/jobs/", f"{LIST}limits/", f"{LIST}backlogs/"]
    for fair_key in ("tenant-1", "tenant-77"):  # One of the five large keys, and a small one.
        job = Job.objects.filter(fair_key=fair_key, paused=False).latest("id").id
        urls += [f"{LIST}{job}/change/"]
        urls += [f"{LIST}?{name}={job}&backlog=on" for name in ("limit_of", "key_of")]
    urls += [f"{LIST}?paused_task=shop.tasks.task_6"]
    queries = ["", "after=report/8", "show=paused", "show=broken", "q=task_3", "q=abc", "q=nothing"]
    urls += [f"{LIST}stored-schedules/?{query}" for query in queries]
    return ((url, None) for url in urls)


def pages_for_steps(jobs: int) -> Iterator[tuple[str, str | None]]:
    """Gives the jobs their steps, and returns the pages that steps and waits may slow down."""
    from django.db import connection

    from jobs.models import Job

    newest = Job.objects.filter(state="available").order_by("-id").values_list("id", flat=True)
    ids = dict(zip(("small", "large", "parent"), newest[:3], strict=True))
    sizes = {"steps": min(jobs // 10, MOST_STEPS), "children": jobs // 10}
    with connection.cursor() as cursor:
        cursor.execute(FILL_FOR_STEPS, ids | sizes)
        cursor.execute("VACUUM FULL jobs_job")  # The update has left a dead row for each job.
        cursor.execute("VACUUM ANALYZE")
        cursor.execute("CHECKPOINT")
    urls = ["/admin/", "/admin/jobs/", f"{LIST}backlogs/", f"{LIST}?state=waiting"]
    urls += [f"{LIST}{job}/change/#{name}" for name, job in ids.items()]
    urls += [f"{LIST}{ids['small']}/change/?steps=50", f"{LIST}?children_of={ids['parent']}"]
    return ((url, None) for url in urls)


def measure(urls: Iterator[tuple[str, str | None]]) -> bool:
    from django.contrib.auth.models import Permission, User
    from django.test import Client

    user, _ = User.objects.get_or_create(username="operator", is_staff=True)
    user.user_permissions.set(Permission.objects.filter(codename__in=["view_job", "change_job"]))
    client = Client()
    client.force_login(user)

    def fetch(url: str, runs: int) -> tuple[float, str]:
        times = []
        for _ in range(runs):
            started = time.perf_counter()
            response = client.get(url)
            times.append(time.perf_counter() - started)
            assert response.status_code == 200, (url, response.status_code)
        return statistics.median(times), response.content.decode()

    within = True
    print(f"{'page':72} {'ms':>6} {'stock':>6} {'ratio':>6}")
    for url, query in urls:
        searching = url.startswith(f"{LIST}?q=")
        seconds, html = fetch(url, 3 if searching else RUNS)
        line = f"{url:72} {seconds * 1000:6.0f}"
        if query is not None:
            stock, _ = fetch(f"/stock/jobs/job/?{query}", 1 if searching else 3)
            line += f" {stock * 1000:6.0f} {stock / seconds:5.1f}x"
        if "Narrow it" in html:
            line += "  (stopped early, and said how to narrow it)"
        if seconds > (SEARCH_BUDGET if searching else PAGE_BUDGET):
            within, line = False, f"{line}  OVER BUDGET"
        print(line, flush=True)
    return within


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1_000_000)
    jobs = parser.parse_args().jobs
    within = True
    with Cluster() as cluster:
        set_up({"HOST": cluster.host, "PORT": cluster.port, "USER": cluster.user})
        most, many_keys = jobs * 9 // 10, jobs // 10
        for shape, backlog, keys, urls in [
            ("mostly completed", jobs // 50, 0, pages),
            ("mostly due", most, 0, pages),
            (f"mostly waiting under {many_keys:,} limit keys", most, many_keys, pages_for_keys),
            ("mostly waiting for events", jobs * 3 // 4, 0, pages_for_steps),
        ]:
            print(f"\n{jobs:,} jobs, {shape}", flush=True)
            fill(jobs, backlog, keys)
            within &= measure(urls(jobs))
            print(f"load average: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    return 0 if within else 1


if __name__ == "__main__":
    sys.exit(main())
