"""The admin's memory of the forms that have been sent, so that none acts twice."""

from django.db import models
from django.db.models.functions import Now

from jobs.models.routing import QueueModel


class UsedForm(QueueModel):
    """One press of a button. `jobs.admin.actions.once` writes these rows, and sweeps them."""

    digest = models.TextField(primary_key=True)  # Of the user, the address and the form's fields.
    used_at = models.DateTimeField(db_default=Now())
    # What a repeat is answered with. It is NULL while the request works, or if that was killed.
    answer = models.JSONField(null=True)
