"""All tasks side by side: which of them take up the slots, and which have become slow.

This reads only sums. Adding up the histograms of every task would take too long for a page that
refreshes itself, so the times here are averages.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from jobs.definition import registry
from jobs.reports.slowdowns import Runs, Slowdown, find_slowdown
from jobs.reports.sql import fetch_all, without_jit
from jobs.reports.task_history import TASK_PERIODS, Outcomes, Period
from jobs.store.task_history import DAY, MINUTE

# The short window shows a busy task's slowdown soon. The long one has enough runs of a quiet task.
_SHORT = Period(MINUTE, timedelta(minutes=1), 5)
_LONG = TASK_PERIODS["hour"]
_WEEK = Period(DAY, timedelta(days=1), 8)  # Today, and seven whole days before it.

_RUNS = """
    SELECT {number}, task, sum(runs::float8), sum(ran), sum(ran_squared), {more}
    FROM jobs_taskcounts WHERE span = %(span_{number})s AND start >= %(start_{number})s
    GROUP BY task
"""
_FIGURES = """ARRAY[
    sum(completed::float8), sum(retried::float8), sum(failed::float8),
    sum(started::float8), sum(waited),
    -- A run is recorded whole when it ends, but only its part within the period is wanted. The
    -- length of a row's runs is taken to be ran_squared / ran, in which the long ones weigh most.
    sum(ran * least(
        1, (date_part('epoch', start - %(start_0)s) + span) * ran / nullif(ran_squared, 0)
    ))
]"""

# A job whose worker has died stays `running` until it is rescued, but it takes up no slot.
_RUNNING = """
    SELECT task, array_agg(greatest(0, date_part('epoch', %(now)s - attempted_at)))
    FROM jobs_job
    WHERE state = 'running' AND worker IN (SELECT id FROM jobs_worker WHERE expires_at > %(now)s)
    GROUP BY task
"""


class _Sums(NamedTuple):
    completed: float = 0
    retried: float = 0
    failed: float = 0
    started: float = 0
    waited: float = 0
    slot_seconds: float = 0


@dataclass(frozen=True)
class TaskLoad:
    """What one task asks of the workers, under all of its names."""

    task: str
    running: int = 0
    longest_running: float = 0
    slowdown: Slowdown | None = None  # This does not depend on the period, but the rest do.
    slot_share: float = 0  # Of the time for which any job had a slot.
    outcomes: Outcomes = field(default_factory=Outcomes)
    average_running: float | None = None
    average_waiting: float | None = None


def present_paths() -> dict[str, str]:
    """Maps every name of each task that this process has loaded to its present one."""
    tasks = registry.known_tasks()
    return {name: path for path, task in tasks.items() for name in registry.paths_of(task)}


def read_task_loads(period_name: str, now: datetime) -> list[TaskLoad]:
    """Every task that runs or has run in the last week, with the largest share of slots first."""
    period, renamed = TASK_PERIODS[period_name], present_paths()
    runs, sums = _read_sums(period, renamed, now)
    ages: dict[str, list[float]] = defaultdict(list)
    for path, seconds in fetch_all(_RUNNING, {"now": now}):
        ages[renamed.get(path, path)] += seconds

    length = (now - period.start(now)).total_seconds()
    slot_seconds = {
        task: sums[task].slot_seconds + sum(min(age, length) for age in ages[task])
        for task in {*runs, *ages}
    }
    all_slot_seconds = sum(slot_seconds.values())
    loads = []
    for task, seconds in slot_seconds.items():
        own, windows = sums[task], runs[task]
        loads.append(
            TaskLoad(
                task,
                running=len(ages[task]),
                longest_running=max(ages[task], default=0),
                slowdown=find_slowdown(windows[_WEEK], windows[_LONG], windows[_SHORT], ages[task]),
                slot_share=seconds and seconds / all_slot_seconds,
                outcomes=Outcomes(int(own.completed), int(own.retried), int(own.failed)),
                average_running=windows[period].average,
                average_waiting=own.waited / own.started if own.started else None,
            )
        )
    return sorted(loads, key=lambda load: (-load.slot_share, load.task))


def _read_sums(
    period: Period, renamed: dict[str, str], now: datetime
) -> tuple[dict[str, dict[Period, Runs]], dict[str, _Sums]]:
    """Each task's runs in each window, and its other sums for `period`.

    The windows overlap and are subtracted from each other, so one statement must read them all.
    """
    windows = list(dict.fromkeys([period, _SHORT, _LONG, _WEEK]))
    selects, parameters = [], dict[str, object]()
    for number, window in enumerate(windows):
        selects.append(_RUNS.format(number=number, more="NULL" if number else _FIGURES))
        parameters |= {f"span_{number}": window.span, f"start_{number}": window.start(now)}
    with without_jit():
        rows = fetch_all(" UNION ALL ".join(selects), parameters)

    runs: dict[str, dict[Period, Runs]] = defaultdict(lambda: defaultdict(Runs))
    sums: dict[str, _Sums] = defaultdict(_Sums)
    for number, path, count, seconds, squares, more in rows:
        task = renamed.get(path, path)
        runs[task][windows[number]] += Runs(count, seconds, squares)
        if more:
            sums[task] = _Sums(*map(sum, zip(sums[task], more, strict=True)))
    return runs, sums
