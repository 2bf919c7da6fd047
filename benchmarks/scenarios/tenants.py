"""Many tenants on one queue: whether they get even shares, and what that costs."""

import time
from collections import Counter

from benchmarks.harness.contenders import HUNDRED_SLOTS, JOBS, Contender, Layout
from benchmarks.harness.lab import Lab
from benchmarks.harness.process import MeasurementError
from benchmarks.harness.scenario import (
    HEADLINE_ROUNDS,
    RATE,
    Case,
    Figures,
    Scenario,
    Target,
    rate_against,
)
from benchmarks.harness.trial import Trial
from benchmarks.scenarios.backlog import multiply

FOUR_SLOTS = Layout(1, 4)
UNEVEN, DELAY, SECONDS = "% from an even share", "ms at worst", "s"


def _fill(trial: Trial, task: str, tenants: int, each: int) -> None:
    trial.run("fill_tenants", task, tenants, each)


def shares(lab: Lab, contender: Contender, task: str) -> Figures:
    """The starts are counted while every tenant still has jobs: a fifth of them all."""
    tenants, each = 5, lab.scaled(10_000)
    with lab.trial(contender, _fill, task, tenants, each) as trial:
        for _ in range(2):
            trial.start_worker(FOUR_SLOTS)
        trial.finish(each, of_more=True)
        starts = Counter(round(line.due) for line in trial.lines()[:each])
    return {UNEVEN: max(100 * abs(starts[n] * tenants / each - 1) for n in range(tenants))}


def _one_tenant(trial: Trial, task: str, count: int) -> None:
    _fill(trial, task, 1, 1)
    multiply(trial, "available", count)


def _five_tenants(trial: Trial, task: str, count: int) -> None:
    _fill(trial, task, 5, count // 5)


def latecomers(lab: Lab, contender: Contender, crowd: str, late: str) -> Figures:
    """A latecomer is given its time of enqueue. As a tenant's number, that is a new key."""
    prepare, task, count = CROWDS[crowd]
    with lab.trial(contender, prepare, task, lab.scaled(count)) as trial:
        trial.run("pause", "default")
        trial.start_worker(FOUR_SLOTS)
        trial.settle()
        trial.run("resume_and_enqueue", late or task, 10)
        give_up_at = time.monotonic() + 60
        while len(found := [line for line in trial.lines() if line.due > count]) < 10:
            if time.monotonic() > give_up_at:
                raise MeasurementError("The latecomers have not started.")
            time.sleep(0.2)
    return {DELAY: max(line.late_ms for line in found)}


def fair_drain(lab: Lab, contender: Contender, task: str, tenants: int) -> Figures:
    each = max(1, lab.scaled(contender.sizes.drain) // tenants)
    with lab.trial(contender, _fill, task, tenants, each) as trial:
        trial.start_worker(HUNDRED_SLOTS[0])
        return {RATE: trial.drain_rate(tenants * each)}


def _paused_crowd(trial: Trial, crowd: int, count: int) -> None:
    trial.run("pause", "paused")
    trial.run("fill_tenants", "two_for_each_tenant", 1, crowd, "paused")
    _fill(trial, "two_for_each_tenant", 1, count)


def beside_paused(lab: Lab, contender: Contender, crowd: int) -> Figures:
    count = lab.scaled(3000)
    with lab.trial(contender, _paused_crowd, crowd and lab.scaled(crowd), count) as trial:
        trial.start_worker(FOUR_SLOTS)
        end, last_half = trial.finish(count), trial.lines()[count // 2 :]
        return {RATE: len(last_half) / (end - last_half[0].started)}


def _schedules(trial: Trial, count: int) -> None:
    trial.run("store_schedules", count, "@yearly")


def ticks(lab: Lab, contender: Contender) -> Figures:
    """The worker runs the jobs while it enqueues more."""
    count = lab.scaled(10_000)
    with lab.trial(contender, _schedules, count) as trial:
        trial.start_worker(FOUR_SLOTS)
        trial.settle()
        due = trial.value("SELECT now() + interval '3 seconds'")
        trial.db.execute("UPDATE jobs_storedschedule SET next_at = %s, check_at = %s", [due, due])
        trial.finish(count)
        if len({line.due for line in trial.lines()}) != count:
            raise MeasurementError("Some schedule ticked twice, and another not at all.")
        last = trial.value("SELECT max(created_at) FROM jobs_job")
    return {SECONDS: (last - due).total_seconds()}


SHARES = Scenario(
    "shares",
    "five tenants with 10,000 jobs each, over two workers",
    [
        Case(JOBS, "fair keys", shares, ("for_tenant",)),
        Case(JOBS, "max_running=2 each", shares, ("two_for_each_tenant",)),
    ],
    [Target(f"{UNEVEN}, at worst", lambda r: r.median(JOBS, UNEVEN), at_most=20)],
)

FAIR, RATE_LIMITED, FIVE = "1,000,000 of a fair key", "150,000 under a rate", "five limit keys"
CROWDS = {
    FAIR: (_one_tenant, "for_tenant", 1_000_000),
    RATE_LIMITED: (_one_tenant, "hundred_a_second", 150_000),
    FIVE: (_five_tenants, "two_for_each_tenant", 50_000),
}

LATECOMERS = Scenario(
    "latecomers",
    "a new key's first job, and a job with no key, behind a crowd",
    [
        Case(JOBS, f"{'no' if late else 'new'} key, {crowd}", latecomers, (crowd, late))
        for crowd, late in [(FAIR, ""), (FAIR, "plain"), (RATE_LIMITED, "plain"), (FIVE, "")]
    ],
    [Target("ms from enqueue to start, at worst", lambda r: r.median(JOBS, DELAY), at_most=1000)],
)

FAIR_DRAIN = Scenario(
    "fair-drain",
    "a full queue on 100 slots, with and without fair keys",
    [
        Case(JOBS, "no key", fair_drain, ("plain", 1)),
        Case(JOBS, "one key", fair_drain, ("for_tenant", 1)),
        Case(JOBS, "1,000 keys", fair_drain, ("for_tenant", 1000)),
    ],
    [rate_against("one key", "no key", 0.8), rate_against("1,000 keys", "no key", 0.6)],
)

PAUSED_CROWD = Scenario(
    "paused-key",
    "a limit key's jobs, while more of them are in a paused queue",
    [Case(JOBS, f"{crowd:,} paused", beside_paused, (crowd,)) for crowd in (0, 100, 100_000)],
    # A key with jobs in two queues is dearer than one with a single lane, however few they are.
    [rate_against("100,000 paused", "100 paused", 0.8)],
    rounds=HEADLINE_ROUNDS,
)

SCHEDULES = Scenario(
    "schedules",
    "10,000 stored schedules that fall due at once",
    [Case(JOBS, "", ticks)],
    [Target("seconds until all are enqueued", lambda r: r.median(JOBS, SECONDS), at_most=10)],
)
