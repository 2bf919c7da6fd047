"""What is kept for each limit key. `jobs.store.limits` says how these rows are used."""

from django.db import models

from jobs.models.routing import QueueModel


class LimitKey(QueueModel):
    """The numbers that are in force for a key. Only workers write it, so no caller waits for it."""

    limit_key = models.TextField(primary_key=True)
    max_running = models.IntegerField(null=True)
    rate_count = models.IntegerField(null=True)
    rate_seconds = models.IntegerField(null=True)
    numbers_from = models.DateTimeField()  # When the job that brought them was enqueued.
    # For each priority and queue, the fair key that last had a turn at this key's room.
    last_lanes = models.JSONField(null=True)
    review_at = models.DateTimeField()  # The cleaner then deletes the row if the key has no jobs.

    class Meta(QueueModel.Meta):
        indexes = (models.Index(name="jobs_limitkey_review", fields=["review_at"]),)


class Start(QueueModel):
    """One start of a job, which counts toward the rate of its limit key until it expires."""

    limit_key = models.TextField()
    expires_at = models.DateTimeField()

    class Meta(QueueModel.Meta):
        indexes = (
            # Limits count a key's recent starts.
            models.Index(name="jobs_start_key", fields=["limit_key", "expires_at"]),
            # The scheduler finds the starts that no longer count.
            models.Index(name="jobs_start_expiry", fields=["expires_at"]),
        )


class Hold(QueueModel):
    """No job of this limit key starts until the hold expires. The scheduler then rebalances it."""

    limit_key = models.TextField()
    expires_at = models.DateTimeField()

    class Meta(QueueModel.Meta):
        indexes = (
            models.Index(name="jobs_hold_key", fields=["limit_key", "expires_at"]),
            models.Index(name="jobs_hold_expiry", fields=["expires_at"]),
        )
