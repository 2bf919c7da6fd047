"""The variable SAMPLE_MIGRATION chooses the operations. All but "good" break a rule."""

import os

from django.contrib.postgres.operations import (
    AddConstraintNotValid,
    AddIndexConcurrently,
)
from django.db import migrations, models
from django.db.migrations import RunSQL

BY_TASK = models.Index(name="jobs_job_task", fields=["task"])
HAS_TASK = models.CheckConstraint(name="jobs_job_has_task", condition=~models.Q(task=""))
ADD_WEIGHT = migrations.AddField("job", "weight", models.IntegerField(db_default=1))


def add_notes(**reference):
    job = models.ForeignKey("jobs.Job", models.DO_NOTHING, **reference)
    return migrations.CreateModel(
        "Note", [("id", models.AutoField(primary_key=True)), ("job", job)]
    )


ATOMIC = {
    # 0003_sample.py holds its second half.
    "good": [ADD_WEIGHT, add_notes(db_constraint=False), AddConstraintNotValid("job", HAS_TASK)],
    "plain index": [migrations.AddIndex("job", BY_TASK)],
    "validated constraint": [migrations.AddConstraint("job", HAS_TASK)],
    "rewritten table": [
        migrations.AlterField("job", "priority", models.IntegerField(db_default=0))
    ],
    "scan after a new column": [ADD_WEIGHT, RunSQL("SELECT max(weight) FROM jobs_job")],
    "backfill in one transaction": [RunSQL("UPDATE jobs_job SET progress = NULL")],
    "column without db_default": [
        migrations.AddField("job", "weight", models.IntegerField(default=1))
    ],
    "renamed column": [migrations.RenameField("attempt", "traceback", "trace")],
    "foreign key": [add_notes()],
    "constraint that the release breaks": [
        AddConstraintNotValid(
            "attempt", models.CheckConstraint(name="second_on", condition=models.Q(number__gt=1))
        )
    ],
}

NOT_ATOMIC = {
    "plain index outside a transaction": [migrations.AddIndex("job", BY_TASK)],
    "vacuum full": [RunSQL("VACUUM FULL jobs_job")],
    "default that comes a step late": [
        migrations.AddField("job", "weight", models.IntegerField(default=1)),
        RunSQL("ALTER TABLE jobs_job ALTER weight SET DEFAULT 1"),
    ],
    "index that cannot be repeated": [AddIndexConcurrently("job", BY_TASK)],
    "index that stays invalid": [
        RunSQL("CREATE INDEX CONCURRENTLY IF NOT EXISTS jobs_job_task ON jobs_job (task)")
    ],
}

NAME = os.environ["SAMPLE_MIGRATION"]


class Migration(migrations.Migration):
    dependencies = [("jobs", "0001_initial")]
    atomic = NAME in ATOMIC
    operations = (ATOMIC | NOT_ATOMIC)[NAME]
