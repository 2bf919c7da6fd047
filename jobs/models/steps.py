"""What lets a job resume where it stopped. `jobs.store.steps` says how these rows are used."""

from django.db import models

from jobs.models.routing import QueueModel, job_reference
from jobs.store.states import StepKind


class Step(QueueModel):
    """A step or a wait that a job has recorded, or an event that was sent to the job."""

    # The unique constraint's index begins with the job, so the job needs none of its own.
    job = models.ForeignKey("Job", **job_reference(related_name="steps", db_index=False))
    kind = models.TextField(choices=StepKind)
    name = models.TextField()
    # This is JSON as text. A step has its value here, and a wait for jobs an `AwaitedJobs`. A sent
    # event has its payload, or NULL if the wait timed out before anything was sent.
    value = models.TextField(null=True)
    started_at = models.DateTimeField()
    # A sleep and a wait for an event are written only once, as they begin, and so have none.
    finished_at = models.DateTimeField(null=True)
    due_at = models.DateTimeField(null=True)  # When a sleep ends, or a wait for an event times out.

    class Meta(QueueModel.Meta):
        constraints = (
            models.UniqueConstraint(name="jobs_step_unique", fields=["job", "kind", "name"]),
        )


class Reminder(QueueModel):
    """Tells the leader to check, at this time, whether the job's wait is over."""

    job = models.ForeignKey("Job", **job_reference(related_name="+"))
    due_at = models.DateTimeField()

    class Meta(QueueModel.Meta):
        indexes = (models.Index(name="jobs_reminder_due", fields=["due_at"]),)
