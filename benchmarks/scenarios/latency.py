"""How long a job waits for a worker that has nothing else to do."""

from functools import partial
from statistics import median

from benchmarks.harness.contenders import CONTENDERS, JOBS, PGQUEUER, Contender
from benchmarks.harness.lab import Lab
from benchmarks.harness.scenario import Case, Figures, Results, Scenario, Target, percentile
from benchmarks.harness.trial import Trial

MEDIAN, P99, WORST = "ms median", "ms 99th percentile", "ms at worst"
WARM_UP = 20


def latency(lab: Lab, contender: Contender, count: int) -> Figures:
    """From just before the call to enqueue, in another process, until the task's first line."""
    count = WARM_UP + lab.scaled(count)
    with lab.trial(contender) as trial:
        return paced_latency(trial, "paced", "plain", count)


def paced_latency(trial: Trial, load: str, task: str, count: int) -> Figures:
    trial.start_worker(trial.contender.smallest)
    trial.settle()
    trial.run(load, task, count, 0.015)
    trial.finish(count)
    waits = [line.late_ms for line in trial.lines(skip=WARM_UP)]
    return {MEDIAN: median(waits), P99: percentile(waits, 99)}


def lateness(lab: Lab, contender: Contender, task: str) -> Figures:
    count = lab.scaled(20)
    with lab.trial(contender) as trial:
        trial.start_worker(contender.smallest)
        trial.settle()
        trial.run("paced", task, count, 0.1, 1.0)
        trial.finish(count)
        waits = [line.late_ms for line in trial.lines()]
    return {"ms at best": min(waits), MEDIAN: median(waits), WORST: max(waits)}


def join_lateness(lab: Lab, contender: Contender) -> Figures:
    count = lab.scaled(50)
    with lab.trial(contender) as trial:
        trial.start_worker(contender.smallest)
        trial.settle()
        joiner = trial.start("joins", count)
        waits = [float(joiner.read_line()) * 1000 for _ in range(count)]
    return {MEDIAN: median(waits), WORST: max(waits)}


def to_pgqueuer(unit: str, results: Results) -> float:
    return results.median(JOBS, unit) / results.median(PGQUEUER, unit)


LATENCY = Scenario(
    "latency",
    "from enqueue to start, on an idle worker with the fewest slots",
    # The two whose 99th percentiles are compared need the longer run.
    [Case(c, "", latency, (500 if c in (JOBS, PGQUEUER) else 100,)) for c in CONTENDERS],
    [
        Target("median, times PgQueuer's", partial(to_pgqueuer, MEDIAN), at_most=1),
        Target("99th percentile, times PgQueuer's", partial(to_pgqueuer, P99), at_most=1),
    ],
)

TIMERS = Scenario(
    "timers",
    "how late a job starts that is due in 0.1 to 1.9 s",
    [Case(JOBS, "run_after", lateness, ("deferred",)), Case(JOBS, "retry", lateness, ("retried",))],
    [
        Target("run_after, ms at worst", lambda r: r.median(JOBS, WORST, "run_after"), at_most=250),
        Target("a retry, ms at worst", lambda r: r.median(JOBS, WORST, "retry"), at_most=250),
    ],
)

JOIN = Scenario(
    "join",
    "from a job's finish until join returns",
    [Case(JOBS, "", join_lateness)],
    [Target("ms at worst", lambda r: r.median(JOBS, WORST), at_most=100)],
)
