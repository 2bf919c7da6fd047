"""The work of every job: to append a line to a file."""

import os
import time

LINE = b"%17.6f %17.6f\n"
LINE_BYTES = len(LINE % (0, 0))  # fixed, so that the file's size counts the jobs


def record(due: float) -> None:
    line = LINE % (due, time.time())
    with open(os.environ["BENCHMARK_JOURNAL"], "ab", buffering=0) as journal:
        journal.write(line)


def step(number: int) -> int:
    """The work of every step. Its line shows the step's number in place of a time."""
    record(number)
    return number


async def async_step(number: int) -> int:
    return step(number)
