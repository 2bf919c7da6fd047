"""How well slots, processes and workers are put to use."""

from benchmarks.harness.contenders import HUNDRED_SLOTS, JOBS, Contender, Layout
from benchmarks.harness.lab import Lab, fill
from benchmarks.harness.scenario import HEADLINE_ROUNDS, RATE, Case, Figures, Scenario, Target

HUNDRED = HUNDRED_SLOTS[0]
IDEAL = 100 / 0.05


def drain_together(
    lab: Lab, contender: Contender, workers: int, layout: Layout, count: int, task: str
) -> Figures:
    """The queue is paused until every process is up, or the first would race the others' start."""
    count = lab.scaled(count)
    with lab.trial(contender, fill, task, count) as trial:
        trial.run("pause", "default")
        for _ in range(workers):
            trial.start_worker(layout)
        trial.settle()
        trial.start("resume", "default")
        return {RATE: trial.drain_rate(count)}


SLEEP = Scenario(
    "sleep",
    "100 slots of jobs that sleep 50 ms",
    [
        Case(JOBS, f"{kind} {layout}", drain_together, (1, layout, 10_000, task))
        for kind, task in (("plain", "nap"), ("async", "async_nap"))
        for layout in HUNDRED_SLOTS
    ],
    [
        Target("plain, of the ideal", lambda r: r.median(JOBS, RATE, "plain") / IDEAL, 0.9),
        Target("async def, of the ideal", lambda r: r.median(JOBS, RATE, "async") / IDEAL, 0.9),
    ],
    rounds=HEADLINE_ROUNDS,
)

CPU = Scenario(
    "cpu",
    "jobs that compute in Python for some 20 ms",
    [
        Case(JOBS, str(layout), drain_together, (1, layout, 120 * layout.processes, "compute"))
        for layout in (Layout(1, 1), Layout(2, 1))
    ],
    [
        Target(
            "two processes, times one",
            lambda r: r.median(JOBS, RATE, "2x1") / r.median(JOBS, RATE, "1x1"),
            at_least=1.8,
        )
    ],
)

WORKERS = Scenario(
    "workers",
    "1, 2 and 4 workers on one queue",
    [
        Case(JOBS, f"{workers} of {layout}", drain_together, (workers, layout, count, "plain"))
        for layout, count in ((Layout(1, 1), 2500), (HUNDRED, 25_000))
        for workers in (1, 2, 4)
    ],
)
