"""The figures behind each task's page. `jobs.store.task_history` writes them."""

from django.db import models

from jobs.models.operation import Counts


class HistogramField(models.Field):
    """A list of counts; see `jobs.store.histograms`.

    Django's ArrayField would make every project install `django.contrib.postgres`.
    """

    def db_type(self, connection: object) -> str:
        return "integer[]"

    def value_to_string(self, obj: models.Model) -> str:
        """`dumpdata` writes the array as PostgreSQL reads it, so `loaddata` can pass it on."""
        counts = self.value_from_object(obj)
        return "{" + ",".join(map(str, counts)) + "}"


class TaskCounts(Counts):
    """One task in one minute, kept for two hours, or in one hour or day, kept for eight days."""

    span = models.IntegerField()  # In seconds.
    start = models.DateTimeField()
    task = models.TextField()  # The path that the jobs carried, which may be an alias by now.

    # A run lasts from a claim until the job gives up its slot. It counts in the span where it ends.
    runs = models.BigIntegerField(db_default=0)
    ran = models.FloatField(db_default=0)  # The sum of the runs' seconds.
    ran_squared = models.FloatField(db_default=0)  # The sum of their squares, for their spread.

    waiting_times = HistogramField()
    running_times = HistogramField()

    class Meta(Counts.Meta):
        constraints = (
            models.UniqueConstraint(
                name="jobs_taskcounts_unique", fields=["span", "start", "task"]
            ),
        )
