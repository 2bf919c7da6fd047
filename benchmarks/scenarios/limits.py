"""How fast jobs under `max_running` are drained."""

from benchmarks.harness.contenders import HUNDRED_SLOTS, JOBS, Contender
from benchmarks.harness.lab import Lab, fill_numbered
from benchmarks.harness.scenario import HEADLINE_ROUNDS, RATE, Case, Figures, Scenario, rate_against
from benchmarks.scenarios.drain import drain

NO_LIMIT = "no limit"
KEYED = {"100 keys, one at once": "over_100_keys", "1,000 keys, one at once": "over_1000_keys"}


def drain_numbered(lab: Lab, contender: Contender, task: str) -> Figures:
    """Each job's argument is its number. A task with a limit hashes that to find the job's key."""
    count = lab.scaled(20_000)
    with lab.trial(contender, fill_numbered, task, count) as trial:
        trial.start_worker(HUNDRED_SLOTS[0])
        return {RATE: trial.drain_rate(count)}


LIMITS = Scenario(
    "limits",
    "jobs under max_running, on 100 slots",
    [
        *(
            Case(JOBS, label, drain_numbered, (task,))
            for label, task in {NO_LIMIT: "plain", **KEYED}.items()
        ),
        *(
            Case(JOBS, label, drain, (HUNDRED_SLOTS[0], count, task))
            for label, count, task in (
                ("max_running=1", 600, "one_at_once"),
                ("max_running=10", 4000, "ten_at_once"),
                ("max_running=1 for each of 101 keys", 8000, "one_for_each_key"),
                ("max_running=10, 50 ms (ideal 200/s)", 400, "ten_naps_at_once"),
            )
        ),
    ],
    [rate_against(label, NO_LIMIT, 0.5) for label in KEYED],
    rounds=HEADLINE_ROUNDS,
)
