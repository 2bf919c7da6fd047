"""Compares what the jobs with steps did with their scripts. Each check yields its breaches."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from tests.faults.looking import sql
from tests.faults.soak.plan import ACCOUNTS

# No constraint protects a transfer, so only the queue can keep it from being made twice.
SCHEMA = f"""
    CREATE TABLE soak_account (id int PRIMARY KEY, balance bigint DEFAULT 0);
    INSERT INTO soak_account SELECT generate_series(0, {ACCOUNTS - 1});
    CREATE TABLE soak_transfer (job uuid, name text, source int, target int, amount int);
    CREATE TABLE soak_event (
        job uuid, name text, payload text, is_accepted bool, began timestamptz, ended timestamptz
    );
"""

MOMENTS_OF_EVENTS = """
    SELECT CASE
        WHEN wait.started_at < began THEN 'after the wait began'
        WHEN wait.started_at < ended THEN 'while the wait began'
        ELSE 'before the wait began'
    END, count(*)
    FROM soak_event AS event JOIN jobs_step AS wait
        ON (wait.job_id, wait.kind, wait.name) = (event.job, 'event', event.name)
    WHERE is_accepted GROUP BY 1 ORDER BY 1
"""


class Transfer(NamedTuple):
    job: str
    name: str
    source: int
    target: int
    amount: int


class Event(NamedTuple):
    """One whose transaction has committed."""

    payload: str
    is_accepted: bool  # What `send_event` returned.


class Child(NamedTuple):
    number: int  # Its place among the jobs of its wait.
    id: str


@dataclass
class Wait:
    """One sleep or wait of a script, with what all the runs of its job have noted of it."""

    kind: str
    argument: object
    reached_at: list[float] = field(default_factory=list)
    passed_at: list[float] = field(default_factory=list)
    answers: list[list] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    children: list[Child] = field(default_factory=list)

    @property
    def has_timed_out(self):
        return self.kind == "event" and [] in self.answers


class StepEvidence:
    def __init__(self, jobs, notes):
        self.completed = {id for id, job in jobs.items() if job.state == "completed"}
        self.planned, self.waits, self.parents = [], {}, {}
        self._read_scripts(jobs)
        for note in notes:
            if note["event"] == "wait":
                self.waits[note["job"], note["name"]].reached_at.append(note["at"])
            elif note["event"] == "wait over":
                self.waits[note["job"], note["name"]].passed_at.append(note["at"])
                self.waits[note["job"], note["name"]].answers.append(note["answer"])
        for job, name, *event in sql(
            "SELECT job::text, name, payload, is_accepted FROM soak_event"
        ):
            self.waits[job, name].events.append(Event(*event))
        made = sql("SELECT job::text, name, source, target, amount FROM soak_transfer")
        self.transfers = Counter(map(Transfer._make, made))
        self.balances = dict(sql("SELECT id, balance FROM soak_account"))
        self.recorded = set(sql("SELECT job_id::text, name FROM jobs_step WHERE kind = 'step'"))
        self.moments = dict(sql(MOMENTS_OF_EVENTS))

    def _read_scripts(self, jobs):
        children = defaultdict(list)
        for id, job in jobs.items():
            if job.task.endswith(".pay"):
                move, *origin = json.loads(job.arguments)[0]
                self.planned.append(Transfer(id, "pay", *move))
                if origin:
                    self.parents[id], wait, number = origin
                    children[self.parents[id], wait].append(Child(number, id))
            elif job.task.endswith((".follow", ".follow_async")):
                for kind, name, argument in json.loads(job.arguments)[0][0]:
                    if kind == "transfer":
                        self.planned.append(Transfer(id, name, *argument))
                    else:
                        self.waits[id, name] = Wait(kind, argument, children=children[id, name])

    def breaches(self):
        # A job that was abandoned too often has made just the transfers that it has recorded.
        due = [t for t in self.planned if t.job in self.completed or t[:2] in self.recorded]
        yield from check_transfers(due, self.transfers)
        yield from check_balances(due, self.balances)
        for (job, name), wait in self.waits.items():
            breaches = check_wait(wait, job in self.completed)
            yield from (f"The wait {name!r} of job {job} {breach}." for breach in breaches)

    def parents_of_failed_jobs(self):
        return {parent for id, parent in self.parents.items() if id not in self.completed}

    def figures(self):
        waits = self.waits.values()
        passed = Counter(wait.kind for wait in waits if wait.passed_at)
        events = Counter(event.is_accepted for wait in waits for event in wait.events)
        return {
            "transfers": self.transfers.total(),
            "transfers of tasks with atomic=True": sum(t.name == "pay" for t in self.transfers),
            "transfers made twice": sum(times > 1 for times in self.transfers.values()),
            "sleeps": passed["sleep"],
            "waits for children": passed["children"],
            "children": len(self.parents),
            "waits for events": passed["event"],
            "waits that timed out": sum(wait.has_timed_out for wait in waits),
            "events accepted": events[True],
            "events accepted, by when they were sent": self.moments,
            "events refused": events[False],
        }


def check_transfers(due, made):
    """`made` counts the rows of each transfer."""
    due = Counter(due)
    for each in due | made:
        if made[each] != due[each]:
            times = f"{made[each]} times, not {due[each]}"
            yield f"The transfer {each.name!r} of job {each.job} was made {times}."


def check_balances(due, balances):
    expected = Counter()
    for transfer in due:
        expected[transfer.source] -= transfer.amount
        expected[transfer.target] += transfer.amount
    for account, balance in balances.items():
        if balance != expected[account]:
            yield f"Account {account} has a balance of {balance}, not {expected[account]}."


def check_wait(wait, has_completed):
    if has_completed and not wait.passed_at:
        yield "never ended, though its job has completed"
    if any(answer != wait.answers[0] for answer in wait.answers):
        yield f"gave its runs different answers: {wait.answers}"
    if wait.passed_at and (wait.kind == "sleep" or wait.has_timed_out):
        seconds = min(wait.passed_at) - min(wait.reached_at)
        if wait.argument is None or seconds < wait.argument:
            yield f"ended early, after {seconds:.3f} s of {wait.argument}"
    if wait.kind == "children":
        yield from _check_children(wait)
    elif wait.kind == "event":
        yield from _check_events(wait)


def _check_children(wait):
    children = sorted(wait.children)
    numbers = [child.number for child in children]
    if (children or wait.answers) and numbers != list(range(len(wait.argument))):
        yield f"has enqueued the children {numbers}, for {len(wait.argument)} moves"
    elif wait.answers and wait.answers[0] != [[child.id, "SUCCESSFUL"] for child in children]:
        yield f"returned {wait.answers[0]}, and not the results of its children"


def _check_events(wait):
    accepted = [event.payload for event in wait.events if event.is_accepted]
    if len(accepted) > 1 or (wait.answers and wait.answers[0] != accepted):
        yield f"got {wait.answers[:1]}, but send_event returned True for {accepted}"
