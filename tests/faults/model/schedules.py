"""The stored schedules of the model. Their clock counts whole hours."""

from dataclasses import dataclass

from tests.faults.model.queue import FINISHED


@dataclass
class Schedule:
    call: tuple  # The task's name, and then its arguments.
    period: int
    next_at: int
    last_at: int | None = None
    paused: bool = False
    run_requested: bool = False
    job_id: str | None = None
    has_new_call: bool = False


class Schedules:
    def __init__(self, queue):
        self.by_name, self.now = {}, 0
        self._queue = queue

    def save(self, name, call, period):
        schedule = self.by_name.setdefault(name, Schedule(call, period, self.now))
        if period != schedule.period and schedule.next_at > self.now:
            schedule.next_at = schedule.last_at + period
        schedule.has_new_call |= call != schedule.call
        schedule.call, schedule.period = call, period

    def tick(self):
        """Yield each name and schedule whose tick needs a new job."""
        for name, schedule in self.by_name.items():
            is_due = schedule.next_at <= self.now
            job = self._queue.jobs.get(schedule.job_id)
            if not (schedule.run_requested or (is_due and not schedule.paused)):
                continue
            if job and job.state == "running":
                continue
            if not job or job.state in FINISHED or schedule.has_new_call:
                yield name, schedule
            elif job.state == "retryable" or (
                job.state == "scheduled" and schedule.run_requested and not job.is_asleep
            ):
                self._queue.make_due(schedule.job_id)
            schedule.last_at, schedule.run_requested, schedule.has_new_call = self.now, False, False
            if is_due:
                schedule.next_at = self.now + schedule.period
