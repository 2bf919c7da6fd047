"""What `KEEP_LOGS` keeps. `jobs.store.logs` says how these rows are written."""

from django.db import models

from jobs.models.routing import QueueModel, job_reference


class AttemptLog(QueueModel):
    """The first and the last lines that one attempt has logged."""

    # The unique constraint's index begins with the job, so the job needs none of its own.
    job = models.ForeignKey("Job", **job_reference(related_name="+", db_index=False))
    attempt = models.IntegerField()
    # Each line of these two is one record, as a JSON array.
    first_lines = models.TextField()
    last_lines = models.TextField()
    line_count = models.BigIntegerField()  # It includes the lines that were left out.
    version = models.BigIntegerField()  # Each write raises it by one.
    # The run that wrote last, and how many of its lines are counted here.
    claim = models.BigIntegerField()
    claim_line_count = models.BigIntegerField()

    class Meta(QueueModel.Meta):
        constraints = (
            models.UniqueConstraint(name="jobs_attemptlog_unique", fields=["job", "attempt"]),
        )
