"""The alert rules and the manual's query for KEDA, run by promtool on what the metrics view prints.

No series is written by hand, so a metric or a label that is renamed makes these tests fail.
"""

import json
import re
import subprocess
from collections import defaultdict
from typing import get_args

import pytest
import yaml
from django.db import connection
from prometheus_client.parser import text_string_to_metric_families

import jobs
from jobs.models import Pass, StoredSchedule
from jobs.reports import problems
from tests.jobs.admin import tasks
from tests.jobs.admin.rows import TASK, ago, make_dependent, make_job, make_jobs, make_worker
from tests.jobs.admin.test_machines import jobs as command
from tests.support.programs import require
from tests.support.workers import ROOT

pytestmark = pytest.mark.django_db

MANUAL = (ROOT / "docs/metrics.md").read_text()
TARGET = {"job": "jobs", "namespace": "shop"}
DOWN = [("up", {}, 0)]


def rules():
    [group] = yaml.safe_load(command("alerts"))["groups"]
    return {rule["alert"]: rule for rule in group["rules"]}


@pytest.fixture
def scrape(client):
    key = command("apikey", "Prometheus").strip()

    def samples():
        text = client.get("/api/v1/metrics", headers={"X-API-Key": key}).text
        families = text_string_to_metric_families(text)
        return [("up", {}, 1), *(sample[:3] for family in families for sample in family.samples)]

    return samples


def selector(name, labels):
    pairs = [f"{label}={json.dumps(value)}" for label, value in labels.items() if value]
    return f"{name}{{{', '.join(pairs)}}}"


def series(scrapes, target=TARGET):
    """What Prometheus stores if it gets these scrapes, one a minute, from two web processes."""
    values = defaultdict(lambda: ["stale"] * len(scrapes))
    for minute, samples in enumerate(scrapes):
        for name, labels, value in samples:
            for instance in ("web-1", "web-2"):
                values[selector(name, labels | target | {"instance": instance})][minute] = value
    return [{"series": name, "values": " ".join(map(str, each))} for name, each in values.items()]


@pytest.fixture
def promtool(tmp_path):
    def run(input_series, checks):
        """Each check is a minute, a query, and the value of each series that it should give."""
        queries = [
            {
                "expr": query,
                "eval_time": f"{minute}m",
                "exp_samples": [{"labels": name, "value": each} for name, each in found.items()],
            }
            for minute, query, found in checks
        ]
        test = {"interval": "1m", "input_series": input_series, "promql_expr_test": queries}
        (tmp_path / "rules.yml").write_text(command("alerts"))
        (tmp_path / "test.yml").write_text(
            yaml.dump({"rule_files": ["rules.yml"], "tests": [test]})
        )
        arguments = [require("promtool"), "test", "rules", tmp_path / "test.yml"]
        result = subprocess.run(arguments, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr

    return run


def firing(minute, alert=None, severity=None, **labels):
    """A check that this alert fires then, and no other."""
    labels = {"alertname": alert, "alertstate": "firing", "severity": severity} | TARGET | labels
    return minute, 'ALERTS{alertstate="firing"}', {selector("ALERTS", labels): 1} if alert else {}


def fault(stops):
    cause = {"action": "claim jobs", "cause": "refused", "is_timeout": False, "other_jobs": 0}
    return cause | {"stops": stops, "maintenance_pass": None}


def failing_pass():
    times = {"ran_at": ago(), "next_at": ago()}
    Pass.objects.create(name="cleaner", worker="", handled=0, error="no", failures=2, **times)


def every_worker_has_died():
    make_worker(silent_for=600), make_worker(pid=2, silent_for=600), failing_pass()
    make_job(at=ago(hours=1)), make_job(queue="emails")


def only_a_retry_is_due_and_no_worker_runs():
    make_job("retryable")


def no_worker_runs_and_nothing_is_due():
    make_job("completed")


def no_worker_takes_a_queue():
    make_worker(queues=["default"]), make_job(queue="emails", at=ago(hours=1))


def no_worker_can_claim():
    make_worker(faults=[fault("worker"), fault("nothing")])
    make_worker(pid=2, faults=[fault("worker")]), make_worker(pid=3, silent_for=600)
    make_job(at=ago(hours=1)), failing_pass()


def a_fault_holds_up_no_job():
    make_worker(faults=[fault("nothing")])


def a_worker_stays_stale():
    make_worker(), make_worker(pid=2, silent_for=600)


def a_queue_does_not_drain():
    make_worker(), make_job(at=ago(hours=1))


def a_pass_fails():
    make_worker(), failing_pass()


def a_schedule_is_broken():
    make_worker(), jobs.schedule("digest", jobs.prepare(tasks.notify), cron="0 0 1 1 *")
    StoredSchedule.objects.update(error="KeyError")


def a_workflow_is_stalled():
    make_worker(), make_dependent(make_job("failed"))


def a_transaction_is_old():
    make_worker()


def a_queue_is_paused_and_its_workers_are_stopped():
    make_worker(queues=["default"]), make_job(queue="emails", at=ago(hours=1)), jobs.pause("emails")


def a_task_is_paused():
    make_worker(), make_job(at=ago(hours=1)), jobs.pause(task=TASK)


# Each situation with its kind of problem, the minutes until its one alert, and that alert.
SITUATIONS = {
    every_worker_has_died: ("no_leader", 5, "JobsNoWorker", "critical", {}),
    only_a_retry_is_due_and_no_worker_runs: ("no_leader", 5, "JobsNoWorker", "critical", {}),
    no_worker_runs_and_nothing_is_due: ("no_leader", 15, "JobsNoWorkerWhileIdle", "warning", {}),
    no_worker_takes_a_queue: (
        "queue_without_worker", 5, "JobsQueueWithoutWorker", "critical", {"queue": "emails"}
    ),
    no_worker_can_claim: ("fault", 5, "JobsWorkerFault", "critical", {}),
    a_fault_holds_up_no_job: ("minor_fault", 15, "JobsWorkerMinorFault", "warning", {}),
    a_worker_stays_stale: ("stale_worker", 15, "JobsWorkerStale", "warning", {}),
    a_queue_does_not_drain: (
        "not_draining", 15, "JobsQueueNotDraining", "warning", {"queue": "default"}
    ),
    a_pass_fails: ("maintenance", 15, "JobsMaintenanceFailing", "warning", {}),
    a_schedule_is_broken: ("broken_schedule", 15, "JobsScheduleBroken", "warning", {}),
    a_workflow_is_stalled: ("stalled", 15, "JobsWorkflowStalled", "warning", {}),
    a_transaction_is_old: ("old_transaction", 15, "JobsVacuumBlocked", "warning", {}),
    a_queue_is_paused_and_its_workers_are_stopped: (
        "queue_paused", 60, "JobsQueuePaused", "info", {"queue": "emails"}
    ),
    a_task_is_paused: ("task_paused", 60, "JobsTaskPaused", "info", {"task": TASK}),
}  # fmt: skip


@pytest.mark.slow
@pytest.mark.parametrize("situation", SITUATIONS)
def test_a_problem_raises_one_alert_that_outlasts_a_failed_scrape(
    situation, scrape, promtool, cluster, monkeypatch
):
    kind, minutes, alert, severity, labels = SITUATIONS[situation]
    situation()
    with cluster.connect(connection.settings_dict["NAME"]) as other:
        if situation is a_transaction_is_old:
            monkeypatch.setattr(problems, "OLD_TRANSACTION_SECONDS", 0)
            other.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        samples = scrape()
    assert kind in {labels.get("kind") for _, labels, _ in samples}
    checks = [firing(at, alert, severity, **labels) for at in (minutes, 61, 62)]
    promtool(series([samples] * 61 + [DOWN, samples]), [firing(minutes - 1), *checks])


def test_each_kind_of_problem_has_a_rule_that_is_tested_documented_and_says_what_to_do():
    kinds, _, alerts, _, _ = zip(*SITUATIONS.values(), strict=True)
    assert set(kinds) == set(get_args(problems.Kind))
    assert rules().keys() == {*alerts, "JobsMetricsMissing"}
    assert [name for name in (*kinds, *rules()) if f"`{name}`" not in MANUAL] == []
    for rule in rules().values():
        assert rule["annotations"].keys() == {"summary", "description"}
        for label in re.findall(r"\$labels\.(\w+)", str(rule["annotations"])):
            assert f"max by (job, namespace, {label})" in rule["expr"]


def test_the_rules_and_the_manual_name_only_metrics_that_the_view_prints(scrape):
    every_worker_has_died(), jobs.pause(task=TASK)
    printed = {name for name, _, _ in scrape()} - {"up"}
    assert set(re.findall(r"\bjobs_\w+", command("alerts"))) <= printed
    assert set(re.findall(r"^\| `(jobs_\w+)`", MANUAL, re.MULTILINE)) == printed


def test_a_deploy_raises_no_alert_and_an_outage_one_until_it_is_over(scrape, promtool):
    make_job()
    without_worker = scrape()
    make_worker()
    well = scrape()
    deploy = [well] * 20 + [DOWN] * 2 + [without_worker] * 3 + [well] * 20
    ever = (len(deploy) - 1, 'count(count_over_time(ALERTS{alertstate="firing"}[1h]))', {})
    outage = [firing(55, "JobsNoWorker", "critical"), firing(56)]
    promtool(series(deploy + [without_worker] * 11 + [well]), [ever, *outage])


def test_missing_metrics_raise_one_alert(scrape, promtool):
    make_worker()
    well = scrape()
    failing = series([well] * 5 + [DOWN] * 6 + [well])
    checks = [firing(9), firing(10, "JobsMetricsMissing", "critical"), firing(11)]
    promtool(failing, checks)
    promtool(failing + series([well] * 12, TARGET | {"namespace": "staging"}), checks)

    another_service = series([DOWN] * 12, {"job": "node"})
    target_removed = series([well] * 5 + [[]] * 7)
    alert = firing(10, "JobsMetricsMissing", "critical", job=None, namespace=None)
    promtool(another_service + target_removed, [firing(9), alert])


def test_the_query_for_keda_gives_the_slots_wanted_however_many_processes_are_scraped(
    scrape, promtool
):
    scaled_object = yaml.safe_load(re.search(r"apiVersion: keda.*?(?=```)", MANUAL, re.DOTALL)[0])
    query = scaled_object["spec"]["triggers"][0]["metadata"]["query"]
    new = scrape()
    make_worker(), make_jobs(2, "running"), make_jobs(3), make_jobs(4, queue="emails")
    checks = [(0, query, {"{}": 0}), (1, query, {"{}": 9}), (2, query, {})]
    promtool(series([new, scrape(), DOWN]), checks)
