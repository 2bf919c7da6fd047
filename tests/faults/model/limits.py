"""A limit key in the model."""

from typing import NamedTuple


class Numbers(NamedTuple):
    max_running: int | None
    rate: int | None  # Starts an hour.


class LimitKey:
    """When a worker sees a job is left open, so the queue says which numbers are in force.

    They must be those of one of the key's jobs, and never go back to those of an older one.
    """

    def __init__(self):
        self.starts = 0
        self.held_by = set()  # The ids of the jobs whose snoozes hold the key.
        self._brought = []  # The numbers of each job, oldest first.
        self._in_force = 0

    @property
    def numbers(self):
        return self._brought[self._in_force]

    def add(self, numbers):
        """Return the version of a new job's numbers."""
        self._brought.append(numbers)
        return len(self._brought) - 1

    def see(self, version):
        self._in_force = max(self._in_force, version)

    def adopt(self, numbers):
        assert numbers in self._brought[self._in_force :], "a key has its newest job's numbers"
        self._in_force = self._brought.index(numbers, self._in_force)

    def has_room(self, running):
        counts = zip((running, self.starts), self.numbers, strict=True)
        return not self.held_by and all(most is None or count < most for count, most in counts)

    def count_start(self):
        self.starts += self.numbers.rate is not None

    def let_an_hour_pass(self):
        self.starts, self.held_by = 0, set()
