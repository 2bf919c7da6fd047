"""The jobs of the model, and their changes of state."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import count

from tests.faults.model.limits import LimitKey

MAX_ATTEMPTS = 2
MAX_AUTO_RETRIES = 1
FINISHED = ("completed", "failed", "cancelled")


@dataclass(eq=False)
class Job:
    queue: str
    priority: int
    state: str  # "ready" for available, and for waiting on a limit or a pause
    kind: str  # the name of its task
    key: str
    tenant: str | None  # its fair key
    edit: int
    upstream: dict[str, bool]  # `always`, for each job that it was enqueued after
    limit: str | None = None
    version: int = 0  # of the numbers that it brought to its limit key
    place: int = 0
    last_place: int | None = None  # where `max_delay` put it, once that has run out
    blocked: bool = False
    holds_key: bool = False
    worker: str | None = None
    cancelled: bool = False
    attempt: int = 0
    failures: int = 0
    abandons: int = 0
    endings: list[str] = field(default_factory=list)
    is_asleep: bool = False
    events_awaited: int = 0  # Events are numbered from 1, and a job waits for each in turn.
    events_over: set[int] = field(default_factory=set)  # They have been sent, or have timed out.

    @property
    def arguments(self):
        return [self.key, self.tenant, self.edit]


class Model:
    def __init__(self):
        self.jobs = {}
        self.paused = set()  # Queues and tasks.
        self.limits = defaultdict(LimitKey)
        self._clock = count(1)

    def existing_job(self, kind, key, upstream):
        """The job with this key, unless it waits for a job that a new one would not wait for."""
        for id, job in self.jobs.items():
            if job.holds_key and (job.kind, job.key) == (kind, key):
                unmet = [
                    wait for wait in job.upstream.items() if job.blocked and not self._met(*wait)
                ]
                waits_for_more = any(
                    other not in upstream or upstream[other] > always for other, always in unmet
                )
                return None if waits_for_more else id
        return None

    def enqueue(self, id, job, limit, numbers):
        for other in self.jobs.values():
            other.holds_key &= (other.kind, other.key) != (job.kind, job.key)
        job.place, job.blocked = next(self._clock), bool(job.upstream)
        job.holds_key = job.kind in ("unique", "debounced")
        if limit:
            job.limit, job.version = limit, self.limits[limit].add(numbers)
        self.jobs[id] = job

    def debounce(self, id, tenant, edit):
        job = self.jobs[id]
        job.tenant, job.edit = tenant, edit
        if job.last_place:
            job.state, job.place = "ready", job.last_place
        else:
            job.state = "scheduled"

    def ready(self):
        """The jobs that wait for nothing but a slot, and room under their limit."""
        ready = [job for job in self.jobs.values() if job.state == "ready"]
        return [job for job in ready if self.paused.isdisjoint([job.queue, job.kind])]

    def startable(self):
        return [job for job in self.ready() if self._has_room(job)]

    def start(self, id, worker):
        job = self.jobs[id]
        assert job in self.ready(), "only a job that is due and not paused starts"
        assert self._has_room(job), "no limit is passed"
        job.state, job.worker, job.holds_key = "running", worker, False
        job.is_asleep = False
        job.attempt += 1
        if job.limit:
            self.limits[job.limit].count_start()

    def make_due(self, id):
        self.jobs[id].state, self.jobs[id].place = "ready", next(self._clock)

    def finish(self, id, how):
        job = self.jobs[id]
        if how == "returns":
            job.state = "completed"
            return
        if how in ("snoozes", "holds its key"):
            job.state, job.attempt = "scheduled", job.attempt - 1
            if job.limit and how == "holds its key":
                self.limits[job.limit].held_by.add(id)
        elif how in ("sleeps", "waits"):  # Its record is progress, so the counts start afresh.
            job.attempt, job.failures, job.abandons = job.attempt - 1, 0, 0
            job.state, job.is_asleep = (
                "scheduled" if how == "sleeps" else "waiting",
                how == "sleeps",
            )
            job.events_awaited += how == "waits"
            job.blocked = how == "waits" and not job.cancelled
        elif how == "interrupted":
            job.state = "ready"
            job.endings.append(how)
        elif how == "abandoned":
            job.abandons += 1
            job.state = "failed" if job.abandons > MAX_AUTO_RETRIES else "ready"
            job.endings.append(how)
        else:
            job.failures += 1
            is_last = how == "gives up" or job.failures >= MAX_ATTEMPTS
            job.state = "failed" if is_last else "retryable"
            job.endings.append("failed")
        if job.cancelled:
            job.state = "cancelled"

    def cancel(self, id):
        job = self.jobs.get(id)
        if not job or job.state in FINISHED:
            return False
        job.cancelled, job.holds_key = True, False
        if job.state != "running":
            job.state = "cancelled"
        return True

    def retry(self, id):
        job = self.jobs.get(id)
        if not job or job.state not in ("failed", "cancelled", "scheduled", "retryable"):
            return False
        if job.state in FINISHED:
            job.abandons = 0
        if job.limit:
            self.limits[job.limit].held_by.discard(id)
        job.state = "waiting" if job.blocked else "ready"
        job.cancelled, job.place = False, next(self._clock)
        return True

    def send_event(self, id, number):
        job = self.jobs.get(id)
        if not job or job.state == "completed" or number in job.events_over:
            return False
        job.events_over.add(number)
        return True

    def let_an_hour_pass(self, ends_max_delay):
        for key in self.limits.values():
            key.let_an_hour_pass()
        place = next(self._clock)
        for job in self.jobs.values():
            if job.state in ("scheduled", "retryable"):
                job.state, job.place = "ready", place
            job.events_over.update(range(1, job.events_awaited + 1))
            if ends_max_delay:
                job.last_place = job.last_place or place

    def clean(self, states):
        waits = {
            wait
            for job in self.jobs.values()
            if job.state not in ("completed", "cancelled")
            for wait in job.upstream.items()
        }

        def is_needed(id, job):
            if (id, False) in waits:
                return job.state != "failed"  # its removal is what ends a stalled wait
            return (id, True) in waits

        self.jobs = {
            id: job
            for id, job in self.jobs.items()
            if job.state not in states or is_needed(id, job)
        }

    def settle(self):
        """Release or cancel what waits. One sweep will do, as jobs come after their upstream."""
        place = next(self._clock)
        for job in self.jobs.values():
            if job.state == "waiting" and job.events_awaited:
                if job.events_awaited in job.events_over:
                    job.state, job.blocked, job.place = "ready", False, place
            elif job.state == "waiting":
                waits = [(self._state(id), always) for id, always in job.upstream.items()]
                if ("cancelled", False) in waits:
                    job.state, job.holds_key = "cancelled", False
                elif all(self._met(*wait) for wait in job.upstream.items()):
                    job.state, job.blocked, job.place = "ready", False, place

    def _met(self, id, always):
        return self._state(id) == "completed" or (always and self._state(id) in FINISHED)

    def _state(self, id):
        return self.jobs[id].state if id in self.jobs else "cancelled"

    def _has_room(self, job):
        running = sum((j.state, j.limit) == ("running", job.limit) for j in self.jobs.values())
        return not job.limit or self.limits[job.limit].has_room(running)
