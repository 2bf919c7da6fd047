"""The view that serves the queue's metrics to Prometheus."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from django.http import HttpRequest, HttpResponse
from prometheus_client import CollectorRegistry, Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector

from jobs.models import Total
from jobs.reports.runnable import count_runnable
from jobs.reports.status import Status
from jobs.views.endpoint import Caller, endpoint

# For each column of `Total`: the metric's name, to which the library adds "_total", and its help.
COUNTERS = {
    "started": ("jobs_started", "Starts of jobs, including resumptions after a wait."),
    "completed": ("jobs_completed", "Jobs that have completed."),
    "retried": ("jobs_retried", "Failed attempts after which the job was to be retried."),
    "failed": ("jobs_failed", "Jobs that have failed for good."),
    "waited": ("jobs_waited_seconds", "Time from being due to starting, summed over all attempts."),
}


@endpoint("GET", "HEAD", allow_bearer=True)
def show_metrics(request: HttpRequest, caller: Caller, **_: object) -> HttpResponse:
    # A registry of its own keeps these metrics apart from any that the project exports.
    registry = CollectorRegistry()
    registry.register(QueueCollector())
    encode, content_type = choose_encoder(request.headers.get("Accept", ""))
    return HttpResponse(encode(registry), content_type=content_type)


class QueueCollector(Collector):
    """Reads every metric from the database at each scrape, so all web processes give the same."""

    def collect(self) -> Iterator[Metric]:
        status = Status()
        yield from _queue_gauges(status)
        yield from _worker_gauges(status)
        yield _problems_by_kind(status)
        totals = {total.queue: total for total in Total.objects.all()}
        for field, (name, help_text) in COUNTERS.items():
            counter = CounterMetricFamily(name, help_text, labels=["queue"])
            for queue in status.queues:
                counter.add_metric([queue.name], getattr(totals.get(queue.name), field, 0))
            yield counter


def _queue_gauges(status: Status) -> Iterable[Metric]:
    jobs = GaugeMetricFamily(
        "jobs_by_state", "Jobs in the database, by state.", labels=["queue", "state"]
    )
    for queue in status.queues:
        for state, count in queue.counts.items():
            jobs.add_metric([queue.name, state], count.value)
    yield jobs
    yield _gauge(
        "jobs_runnable",
        "Jobs that could start now if a slot were free.",
        "queue",
        count_runnable(status.queues),
    )
    yield _gauge(
        "jobs_oldest_wait_seconds",
        "How long the backlog's oldest job has waited.",
        "queue",
        {queue.name: queue.oldest_wait for queue in status.queues},
    )
    yield _gauge(
        "jobs_queue_paused",
        "1 while the queue is paused.",
        "queue",
        {queue.name: bool(queue.pause) for queue in status.queues},
    )
    yield _gauge(
        "jobs_task_paused",
        "1 for each task that is paused.",
        "task",
        {pause.task: 1 for pause in status.task_pauses},
    )
    yield _gauge(
        "jobs_queue_workers",
        "Live workers that take jobs from the queue.",
        "queue",
        {queue.name: queue.live_workers for queue in status.queues},
    )


def _worker_gauges(status: Status) -> Iterable[Metric]:
    conditions = [worker.condition for worker in status.workers]
    yield _gauge(
        "jobs_workers",
        "Workers that are live, stopping or stale.",
        "condition",
        {name: conditions.count(name) for name in ("live", "stopping", "stale")},
    )
    slots = sum(worker.row.concurrency for worker in status.workers if worker.condition == "live")
    yield GaugeMetricFamily("jobs_slots", "Jobs that the live workers can run at once.", slots)
    yield GaugeMetricFamily("jobs_leader", "1 while there is a leader.", bool(status.leader))
    yield GaugeMetricFamily("jobs_healthy", "1 while `jobs check` passes.", status.healthy)
    yield GaugeMetricFamily(
        "jobs_problems", "Problems that the overview lists.", len(status.problems)
    )
    yield GaugeMetricFamily(
        "jobs_broken_stored_schedules",
        "Stored schedules whose tick cannot be enqueued.",
        status.broken_schedules.count,
    )
    yield _gauge(
        "jobs_pass_failures",
        "How many times in a row the maintenance pass has failed.",
        "pass",
        {row.name: row.failures for row in status.passes},
    )


def _problems_by_kind(status: Status) -> Metric:
    gauge = GaugeMetricFamily(
        "jobs_problems_by_kind",
        "Problems that the overview lists, by kind.",
        labels=["kind", "queue", "task"],
    )
    counts = Counter((problem.kind, problem.queue, problem.task) for problem in status.problems)
    for labels, count in counts.items():
        gauge.add_metric(labels, count)
    return gauge


def _gauge(name: str, help_text: str, label: str, values: Mapping[str, float]) -> Metric:
    """A gauge with one label, which takes each key of `values` in turn."""
    gauge = GaugeMetricFamily(name, help_text, labels=[label])
    for key, value in values.items():
        gauge.add_metric([key], value)
    return gauge
