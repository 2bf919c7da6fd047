"""Jobs that sleep or wait: what a crowd of them costs, and how soon an event wakes one."""

import math

from benchmarks.harness.cloning import clone
from benchmarks.harness.contenders import HUNDRED_SLOTS, JOBS, ONE_SLOT, Contender
from benchmarks.harness.lab import Lab, fill
from benchmarks.harness.process import MeasurementError
from benchmarks.harness.scenario import RATE, Case, Figures, Results, Scenario, Target
from benchmarks.harness.trial import Trial
from benchmarks.scenarios.backlog import LARGE, TIMED
from benchmarks.scenarios.footprint import idle_cpu
from benchmarks.scenarios.latency import MEDIAN, WARM_UP, latency, paced_latency

IDLE_CPU = "% of a core for the idle worker and its server processes"
NONE, CROWD = "none waiting", f"{LARGE:,} waiting"
FAMILY = 3  # It is a parent, the child that it waits for, which sleeps, and a listener.
EVENTS = 500

COUNT_WAITING = "SELECT count(*) FROM jobs_job WHERE state IN ('scheduled', 'waiting')"


def _run_into_waits(trial: Trial, count: int) -> None:
    """The leader has to deal with the reminders that a new wait leaves, before all is at rest."""
    trial.start_worker(ONE_SLOT)
    trial.wait_until(
        f"""
        SELECT ({COUNT_WAITING}) = {count}
            AND NOT EXISTS (SELECT FROM jobs_reminder WHERE due_at <= now())
        """
    )
    trial.remove_workers()


def _crowd(trial: Trial, families: int, timed: int) -> None:
    if families:
        fill(trial, "parent", 1)
        fill(trial, "listener", 1)
        _run_into_waits(trial, FAMILY)
        clone(trial, trial.value("SELECT array_agg(id) FROM jobs_job"), families - 1)
    fill(trial, "plain", timed)


def beside_waiting(lab: Lab, contender: Contender, crowd: int) -> Figures:
    """The worker drains the other jobs, and is then watched while it has nothing to do."""
    timed, families = lab.scaled(TIMED), crowd and math.ceil(lab.scaled(crowd) / FAMILY)
    with lab.trial(contender, _crowd, families, timed) as trial:
        trial.start_worker(HUNDRED_SLOTS[0])
        rate = trial.drain_rate(timed)
        worker, server = idle_cpu(trial)
        if (waiting := trial.value(COUNT_WAITING)) != families * FAMILY:
            raise MeasurementError(f"{waiting} of {families * FAMILY} jobs still sleep or wait.")
        if families:
            # The copies only stand for real jobs if they can resume and complete.
            trial.run("wake_oldest_family")
            trial.finish(timed + FAMILY)
    return {RATE: rate, IDLE_CPU: worker + server}


def _listeners(trial: Trial, count: int) -> None:
    fill(trial, "listener", count)
    _run_into_waits(trial, count)


def event_latency(lab: Lab, contender: Contender, count: int) -> Figures:
    """From just before the call to send_event, in another process, until the wait returns."""
    count = WARM_UP + lab.scaled(count)
    with lab.trial(contender, _listeners, count) as trial:
        return paced_latency(trial, "send_events", "listener", count)


def _drain_ratio(results: Results) -> float:
    return results.median(JOBS, RATE, CROWD) / results.median(JOBS, RATE, NONE)


def _event_ratio(results: Results) -> float:
    return results.median(JOBS, MEDIAN, "send_event") / results.median(JOBS, MEDIAN, "enqueue")


WAITING = Scenario(
    "waiting",
    f"a worker with 100 slots, beside {LARGE:,} jobs that sleep or wait for jobs or events",
    [Case(JOBS, NONE, beside_waiting, (0,)), Case(JOBS, CROWD, beside_waiting, (LARGE,))],
    [
        Target(f"the drain with {CROWD}, times that with none", _drain_ratio, at_least=0.8),
        Target(IDLE_CPU, lambda r: r.median(JOBS, IDLE_CPU, CROWD), at_most=2),
    ],
)

EVENT = Scenario(
    "event",
    "from send_event to resumption, beside from enqueue to start",
    [Case(JOBS, "enqueue", latency, (EVENTS,)), Case(JOBS, "send_event", event_latency, (EVENTS,))],
    [Target("the median for send_event, times that for enqueue", _event_ratio, at_most=2)],
)
