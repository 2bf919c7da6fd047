from django.db import migrations, models

import jobs.models.history


class Migration(migrations.Migration):
    dependencies = [
        ("jobs", "0011_kept_logs"),
    ]

    operations = [
        migrations.CreateModel(
            name="TaskCounts",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("started", models.BigIntegerField(db_default=0)),
                ("completed", models.BigIntegerField(db_default=0)),
                ("retried", models.BigIntegerField(db_default=0)),
                ("failed", models.BigIntegerField(db_default=0)),
                ("waited", models.FloatField(db_default=0)),
                ("span", models.IntegerField()),
                ("start", models.DateTimeField()),
                ("task", models.TextField()),
                ("runs", models.BigIntegerField(db_default=0)),
                ("ran", models.FloatField(db_default=0)),
                ("ran_squared", models.FloatField(db_default=0)),
                ("waiting_times", jobs.models.history.HistogramField()),
                ("running_times", jobs.models.history.HistogramField()),
            ],
            options={
                "abstract": False,
                "default_permissions": (),
                "base_manager_name": "objects",
                "constraints": [
                    models.UniqueConstraint(
                        fields=("span", "start", "task"), name="jobs_taskcounts_unique"
                    )
                ],
            },
        ),
    ]
