"""What middleware costs, apart from whatever it does."""

from benchmarks.harness.contenders import HUNDRED_SLOTS, JOBS, Contender
from benchmarks.harness.lab import Lab
from benchmarks.harness.scenario import (
    HEADLINE_ROUNDS,
    RATE,
    Case,
    Figures,
    Results,
    Scenario,
    Target,
)
from benchmarks.harness.trial import Trial

SETTINGS = {"none": [], "empty": ["benchmarks.programs.middleware.DoesNothing"]}


def _fill(trial: Trial, setting: str, count: int) -> None:
    trial.options = {"MIDDLEWARE": SETTINGS[setting]}
    trial.run("fill", "plain", count)


def drain(lab: Lab, contender: Contender, setting: str) -> Figures:
    count = lab.scaled(contender.sizes.drain)
    with lab.trial(contender, _fill, setting, count) as trial:
        trial.options = {"MIDDLEWARE": SETTINGS[setting]}
        trial.start_worker(HUNDRED_SLOTS[0])
        return {RATE: trial.drain_rate(count)}


def _ratio(results: Results) -> float:
    return results.median(JOBS, RATE, "empty") / results.median(JOBS, RATE, "none")


MIDDLEWARE = Scenario(
    "middleware",
    "a full queue, with and without middleware that does nothing",
    [Case(JOBS, setting, drain, (setting,)) for setting in SETTINGS],
    [Target("the rate with it, times that without", _ratio, at_least=0.9)],
    rounds=HEADLINE_ROUNDS,
)
