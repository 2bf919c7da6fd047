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

from benchmarks import admin_data
from tests.support.postgres import Cluster

PAGE_BUDGET, SEARCH_BUDGET = 0.25, 2.0
RUNS = 5
MOST_STEPS = 10_000
LIST, METRICS = "/admin/jobs/job/", "/api/v1/metrics"
# The metrics are no page, and `held_up_by` searches through a whole workflow.
HAVE_SEARCH_BUDGET = (f"{LIST}?q=", f"{LIST}?held_up_by=", METRICS)
ADMIN_TASK = "tests.project.tasks.echo"

urlpatterns: list[Any] = []


def set_up(address: dict[str, Any]) -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.project.settings"
    os.environ["TEST_DATABASE"] = json.dumps(address | {"NAME": "postgres"})
    os.environ["TEST_SETTINGS"] = json.dumps({"ROOT_URLCONF": __name__})
    os.environ["TEST_OPTIONS"] = json.dumps({"ADMIN_TASKS": [ADMIN_TASK], "KEEP_LOGS": "INFO"})
    django.setup()
    from django.contrib import admin
    from django.core.management import call_command
    from django.urls import include, path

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
    urlpatterns.append(path("api/v1/", include("jobs.urls")))
    call_command("migrate", verbosity=0)


def fill(jobs: int, backlog: int, keys: int) -> None:
    from django.db import connection

    with connection.cursor() as cursor:
        cursor.execute("TRUNCATE jobs_job, jobs_attempt, jobs_dependency, jobs_minute, jobs_total")
        cursor.execute("TRUNCATE jobs_limitkey, jobs_taskpause, jobs_storedschedule, jobs_step")
        cursor.execute("TRUNCATE jobs_attemptlog, jobs_taskcounts")
        cursor.execute(admin_data.FILL_FOR_TASKS)
        cursor.execute(admin_data.FILL, {"jobs": jobs, "backlog": backlog, "keys": keys})
        if keys:
            cursor.execute(admin_data.FILL_FOR_KEYS, {"keys": keys})
        cursor.execute("VACUUM ANALYZE")
        cursor.execute("CHECKPOINT")


def pages(jobs: int) -> Iterator[tuple[str, str | None]]:
    """Each of our URLs, with the query that asks the stock list for the same."""
    from django.db import connection

    from jobs.admin.failure_groups import query_for_same_cause
    from jobs.models import Dependency, Job
    from jobs.store.states import State

    middle = Job.objects.order_by("id").values_list("id", flat=True)[jobs // 2]
    failed, with_logs, again = Job.objects.filter(state="failed").order_by("-id")[:3]
    Job.objects.filter(id=again.id).update(task=ADMIN_TASK, arguments="[[7],{}]")
    with connection.cursor() as cursor:
        cursor.execute(admin_data.FILL_FOR_LOGS, {"job": with_logs.id})
    stalled = Dependency.objects.filter(upstream__state="failed").latest("id").upstream_id
    yield from [("/admin/", None), ("/admin/jobs/", None), ("/admin/jobs/?range=week", None)]
    yield from [(f"{LIST}limits/", None), (f"{LIST}backlogs/", None)]
    yield METRICS, None
    for page in [
        *("tasks/", "tasks/?range=week", "tasks/shop.tasks.task_3/?range=week"),
        *("enqueue/", f"enqueue/{ADMIN_TASK}/", f"{again.id}/again/"),
        *(f"{failed.id}/change/", f"{with_logs.id}/change/#logs"),
        *(f"{stalled}/workflow/", f"?held_up_by={stalled}", f"?{query_for_same_cause(failed)}"),
    ]:
        yield f"{LIST}{page}", None
    yield LIST, ""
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
    for text in [failed.id, "4711", "user4711@example.com", "connection reset", "no such text"]:
        yield f"{LIST}?q={text}", f'q="{text}"'
    yield f"{LIST}?q=user_id=4711", None


def pages_for_keys(jobs: int) -> Iterator[tuple[str, str | None]]:
    """The pages that limits, fair keys, a paused task and stored schedules add to, or slow down."""
    from jobs.models import Job

    urls = ["/admin/", "/admin/jobs/", METRICS, f"{LIST}limits/", f"{LIST}backlogs/"]
    for fair_key in ("tenant-1", "tenant-77"):  # One of the five large keys, and a small one.
        job = Job.objects.filter(fair_key=fair_key, paused=False).latest("id").id
        urls += [f"{LIST}{job}/change/"]
        urls += [f"{LIST}?{name}={job}&backlog=on" for name in ("limit_of", "key_of")]
    urls += [f"{LIST}?paused_task=shop.tasks.task_6"]
    queries = ["", "after=report/8", "show=paused", "show=broken", "q=task_3", "q=abc", "q=nothing"]
    urls += [f"{LIST}stored-schedules/?{query}" for query in queries]
    return ((url, None) for url in urls)


def pages_for_steps(jobs: int) -> Iterator[tuple[str, str | None]]:
    """Gives the jobs their steps and a large workflow, and returns the pages that may be slowed."""
    from django.db import connection

    from jobs.models import Job

    newest = Job.objects.filter(state="available").order_by("-id").values_list("id", flat=True)
    ids = dict(zip(("small", "large", "parent"), newest[:3], strict=True))
    sizes = {"steps": min(jobs // 10, MOST_STEPS), "children": jobs // 10}
    fan = {"failed": Job.objects.filter(state="failed").earliest("id").id, "join": newest[3]}
    with connection.cursor() as cursor:
        cursor.execute(admin_data.FILL_FOR_FAN_OUT, fan | sizes)
        cursor.execute(admin_data.FILL_FOR_STEPS, ids | sizes)
        cursor.execute("VACUUM FULL jobs_job")  # The update has left a dead row for each job.
        cursor.execute("VACUUM ANALYZE")
        cursor.execute("CHECKPOINT")
    urls = ["/admin/", "/admin/jobs/", f"{LIST}backlogs/", f"{LIST}?state=waiting"]
    urls += [f"{LIST}{job}/change/#{name}" for name, job in ids.items()]
    urls += [f"{LIST}{ids['small']}/change/?steps=50", f"{LIST}?children_of={ids['parent']}"]
    urls += [f"{LIST}{ids['parent']}/workflow/#parent", f"{LIST}?held_up_by={fan['failed']}"]
    urls += [f"{LIST}{job}/workflow/#{name}" for name, job in fan.items()]
    return ((url, None) for url in urls)


def measure(urls: Iterator[tuple[str, str | None]]) -> bool:
    from django.contrib.auth.models import Permission, User
    from django.test import Client

    from jobs.models import ApiKey

    user, _ = User.objects.get_or_create(username="operator", is_staff=True)
    permissions = Permission.objects.filter(codename__in=["view_job", "change_job", "add_job"])
    user.user_permissions.set(permissions)
    key = ApiKey(name="metrics")
    client = Client(headers={"X-API-Key": key.generate()})
    key.save()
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
        line = f"{url[:72]:72} {seconds * 1000:6.0f}"
        if query is not None:
            stock, _ = fetch(f"/stock/jobs/job/?{query}", 1 if searching else 3)
            line += f" {stock * 1000:6.0f} {stock / seconds:5.1f}x"
        if "Narrow it" in html:
            line += "  (stopped early, and said how to narrow it)"
        if seconds > (SEARCH_BUDGET if url.startswith(HAVE_SEARCH_BUDGET) else PAGE_BUDGET):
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
