"""The rule for when a task has become slow, compared with its own past."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

FACTOR = 2
LEAST_SECONDS_MORE = 0.05  # Less than this comes and goes with the load of the worker itself.
LEAST_EARLIER_RUNS = 5
STANDARD_ERRORS = 4  # So that one long run of a task whose runs vary widely is no slowdown.


@dataclass(frozen=True)
class Runs:
    """The number of some runs, and the sums of their seconds and of the squares of those."""

    count: float = 0
    seconds: float = 0
    squares: float = 0

    def __add__(self, more: "Runs") -> "Runs":
        return Runs(
            self.count + more.count, self.seconds + more.seconds, self.squares + more.squares
        )

    def __sub__(self, part: "Runs") -> "Runs":
        return self + Runs(-part.count, -part.seconds, -part.squares)

    @property
    def average(self) -> float | None:
        return self.seconds / self.count if self.count else None


@dataclass(frozen=True)
class Slowdown:
    """A task's average running time of late, and before that."""

    lately: float
    before: float

    @property
    def factor(self) -> float:
        return self.lately / self.before


def find_slowdown(week: Runs, hour: Runs, minutes: Runs, ages: Sequence[float]) -> Slowdown | None:
    """Compares the last hour, and then the last minutes, with the rest of the week.

    `ages` has the seconds for which each running job has run. A job that hangs never ends, so those
    that have already taken longer than the average count as runs too.
    """
    for recent in hour, minutes:
        earlier = week - recent
        if earlier.count < LEAST_EARLIER_RUNS or earlier.seconds <= 0:
            continue
        before = earlier.seconds / earlier.count
        overdue = [age for age in ages if age > before]
        if not (count := recent.count + len(overdue)):
            continue
        lately = (recent.seconds + sum(overdue)) / count
        variance = max(earlier.squares / earlier.count - before**2, 0)
        chance = STANDARD_ERRORS * math.sqrt(variance / count)
        if lately >= max(FACTOR * before, before + LEAST_SECONDS_MORE, before + chance):
            return Slowdown(lately, before)
    return None
