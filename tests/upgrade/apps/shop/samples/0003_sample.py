"""The second half of the good sample: the steps that read the whole table, each safe to repeat."""

import os

from django.contrib.postgres.operations import AddIndexConcurrently, ValidateConstraint
from django.db import migrations, models

STEPS = [
    ValidateConstraint("job", "jobs_job_has_task"),
    # An interrupted build leaves an invalid index, which IF NOT EXISTS would keep.
    migrations.RunSQL("DROP INDEX CONCURRENTLY IF EXISTS jobs_job_task", migrations.RunSQL.noop),
    AddIndexConcurrently("job", models.Index(name="jobs_job_task", fields=["task"])),
]


class Migration(migrations.Migration):
    dependencies = [("jobs", "0002_sample")]
    atomic = False
    operations = STEPS if os.environ["SAMPLE_MIGRATION"] == "good" else []
