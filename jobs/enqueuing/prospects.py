"""When an existing job may stand for a new call or a tick.

It may only if it is as sure to start as the new job would be. So nothing may be in its way that can
last for ever and would not be in the new job's way too: an upstream job, which may fail; a queue
that has lost its workers; or the locks of an endless stream of duplicates.

That it starts earlier or later than the new job would is no reason to refuse it. The exception is a
tick, whose whole point is its time.
"""

from collections.abc import Mapping, Sequence

from jobs.definition import registry
from jobs.enqueuing.new_job import NewJob
from jobs.store import existing_jobs, workers
from jobs.store.connection import Connection
from jobs.store.existing_jobs import ExistingJob


class Prospects:
    """What is in the way of some existing jobs. Only one that is in doubt costs a query."""

    def __init__(
        self,
        db: Connection,
        pairs: Sequence[tuple[ExistingJob, NewJob]],
        new_jobs: Mapping[str, NewJob],
    ) -> None:
        """`new_jobs` are those of this enqueue by their ids. Their dependencies are not stored."""
        overdue = {existing.id for existing, _ in pairs if existing.is_overdue}
        self._held_back = existing_jobs.held_back(db, overdue)

        blocked = {existing.id for existing, _ in pairs if existing.is_blocked}
        # One more than any new job has is enough to show that a job waits for something else.
        most = 1 + max((len(job.upstream) for _, job in pairs), default=0)
        self._upstream: dict[str, Sequence[tuple[str | None, bool]]] = {
            **existing_jobs.unmet_dependencies(db, blocked - new_jobs.keys(), most),
            **{id: new_jobs[id].upstream for id in blocked if id in new_jobs},
        }

        apart = [(existing.queue, job.task.queue_name) for existing, job in pairs]
        queues = list({queue for both in apart if both[0] != both[1] for queue in both})
        self._paused = existing_jobs.paused_queues(db) if queues else set()
        self._unserved = set(workers.queues_without_worker(db, queues) if queues else ())

    def can_stand_for(
        self, existing: ExistingJob, job: NewJob, duplicates: Mapping[str, str]
    ) -> bool:
        """`duplicates` says which jobs stand for the earlier jobs of this enqueue."""
        if job.is_tick and not (existing.is_due and existing.queue == job.task.queue_name):
            return False
        return (
            not existing.has_expired
            and existing.id not in self._held_back
            and self._waits_for_no_more(existing, job, duplicates)
            and self._has_as_good_a_queue(existing, job)
        )

    def _waits_for_no_more(
        self, existing: ExistingJob, job: NewJob, duplicates: Mapping[str, str]
    ) -> bool:
        if not existing.is_blocked:
            return True
        own = {(id and duplicates.get(id, id), always) for id, always in job.upstream}
        # A job that waits for another to complete also waits for it to finish.
        own |= {(id, True) for id, _ in own}
        return all(
            (id and duplicates.get(id, id), always) in own
            for id, always in self._upstream[existing.id]
        )

    def _has_as_good_a_queue(self, existing: ExistingJob, job: NewJob) -> bool:
        if existing.queue == job.task.queue_name:
            return True
        # Whoever has paused a queue means its jobs to wait, and to run when it is resumed.
        if existing.queue in self._paused or existing.queue not in self._unserved:
            return True
        # While neither queue has a worker, only the one that the code names is sure to get one.
        as_defined = registry.find(job.task.module_path) or job.task
        return job.task.queue_name in self._unserved and existing.queue == as_defined.queue_name
