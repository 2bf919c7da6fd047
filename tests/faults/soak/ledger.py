"""What the jobs' own notes show of limits, debounce and ticks. Each check yields its breaches."""

from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass
from itertools import accumulate, pairwise

from tests.faults.soak.plan import MAX_RUNNING, PERIOD, STARTS_A_SECOND, STEADY_SCHEDULES


@dataclass
class Run:
    id: str
    job: str
    attempt: int
    supervisor: int
    facts: dict  # What the task told of its arguments and its times.
    began: float
    last_seen: float
    is_suspended: bool = False  # It gave up its slot, so the next run may be the same attempt.


def read_runs(notes):
    runs = {}
    for note in notes:
        if note["event"] == "start":
            fields = ("run", "job", "attempt", "supervisor", "facts", "at", "at")
            runs[note["run"]] = Run(*(note[field] for field in fields))
        elif run := runs.get(note["run"]):
            run.last_seen = note["at"]
            run.is_suspended |= note["event"] == "suspended"
    return list(runs.values())


def most_at_once(runs):
    """For each key of the limit on running jobs."""
    most = {}
    for key, its_runs in _by_fact("bank", runs).items():
        changes = [each for run in its_runs for each in ((run.began, 1), (run.last_seen, -1))]
        most[key] = max(accumulate(change for _, change in sorted(changes)))
    return most


def most_a_second(runs):
    """For each key of the rate, in any second and not only in whole ones."""
    most = {}
    for key, its_runs in _by_fact("post", runs).items():
        times = sorted(run.facts["claimed"] for run in its_runs)
        most[key] = max(bisect_left(times, time + 1) - n for n, time in enumerate(times))
    return most


def check_max_running(runs):
    for key, most in most_at_once(runs).items():
        if most > MAX_RUNNING:
            yield f"{most} jobs of the key {key} ran at once."


def check_rate(runs):
    for key, most in most_a_second(runs).items():
        if most > STARTS_A_SECOND:
            yield f"{most} jobs of the key {key} started within a second."


def check_edits(runs, edits, failed_jobs):
    """`edits` has the number of each committed edit, and the job that its enqueue returned."""
    seen = {run.job: run.facts["edit"] for run in runs if "edit" in run.facts}
    for number in seen.values():
        if number not in edits:
            yield f"Edit {number} was rolled back, yet a job ran with it."
    for number, job in edits.items():
        if seen.get(job, 0) < number and job not in failed_jobs:
            yield f"Edit {number} is lost: its job {job} ran neither with it nor with a later one."


def check_ticks(runs, daily_schedules, failed_jobs):
    """`failed_jobs` has the schedule of each, since a job may be given up before it ever ran."""
    by_schedule = _by_fact("schedule", runs)
    for name in STEADY_SCHEDULES:
        # After a late tick, the next one may follow in half a period.
        times = {run.job: run.facts["enqueued"] for run in by_schedule.pop(name, ())}
        if any(b - a < PERIOD / 2 for a, b in pairwise(sorted(times.values()))):
            yield f"The schedule {name} got two jobs for one tick."
    for name in by_schedule.keys() - daily_schedules:
        yield f"The schedule {name} was rolled back, yet it ticked."
    for name in daily_schedules:
        jobs = {run.job for run in by_schedule.get(name, ())}
        jobs |= {job for job, schedule in failed_jobs.items() if schedule == name}
        if len(jobs) != 1:
            yield f"The schedule {name} got {len(jobs)} jobs for its one tick."


def _by_fact(fact, runs):
    found = defaultdict(list)
    for run in runs:
        if fact in run.facts:
            found[run.facts[fact]].append(run)
    return found
