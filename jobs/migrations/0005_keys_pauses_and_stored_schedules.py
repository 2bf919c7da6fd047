import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("jobs", "0004_expiry_index")]

    operations = [
        migrations.CreateModel(
            name="Hold",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("limit_key", models.TextField()),
                ("expires_at", models.DateTimeField()),
            ],
            options={
                "abstract": False,
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="LimitKey",
            fields=[
                ("limit_key", models.TextField(primary_key=True, serialize=False)),
                ("max_running", models.IntegerField(null=True)),
                ("rate_count", models.IntegerField(null=True)),
                ("rate_seconds", models.IntegerField(null=True)),
                ("numbers_from", models.DateTimeField()),
                ("last_lanes", models.JSONField(null=True)),
                ("review_at", models.DateTimeField()),
            ],
            options={
                "abstract": False,
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="StoredSchedule",
            fields=[
                ("name", models.TextField(primary_key=True, serialize=False, verbose_name="name")),
                ("task", models.TextField(verbose_name="task")),
                ("arguments", models.TextField(verbose_name="arguments")),
                ("meta", models.TextField(null=True)),
                ("fair_key", models.TextField(null=True)),
                ("scope", models.TextField()),
                ("queue", models.TextField(null=True, verbose_name="queue")),
                ("priority", models.SmallIntegerField(null=True, verbose_name="priority")),
                ("every", models.FloatField(null=True)),
                ("cron", models.TextField(null=True)),
                ("cron_timezone", models.TextField(null=True)),
                ("next_at", models.DateTimeField(verbose_name="next tick")),
                ("last_at", models.DateTimeField(null=True, verbose_name="last tick")),
                ("check_at", models.DateTimeField(null=True)),
                ("job_is_outdated", models.BooleanField(db_default=False)),
                ("run_requested", models.BooleanField(db_default=False)),
                ("paused_by", models.TextField(db_default="")),
                ("paused_at", models.DateTimeField(null=True)),
                ("error", models.TextField(null=True)),
            ],
            options={
                "verbose_name": "stored schedule",
                "verbose_name_plural": "stored schedules",
                "abstract": False,
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="TaskPause",
            fields=[
                ("task", models.TextField(primary_key=True, serialize=False)),
                ("paths", models.JSONField()),
                ("paused_by", models.TextField()),
                ("paused_at", models.DateTimeField()),
            ],
            options={
                "abstract": False,
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
        migrations.AddField(
            model_name="job",
            name="due_by",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="job",
            name="fair_key",
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name="job",
            name="limit_label",
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name="job",
            name="paused",
            field=models.BooleanField(db_default=False),
        ),
        migrations.AddIndex(
            model_name="hold",
            index=models.Index(fields=["limit_key", "expires_at"], name="jobs_hold_key"),
        ),
        migrations.AddIndex(
            model_name="hold",
            index=models.Index(fields=["expires_at"], name="jobs_hold_expiry"),
        ),
        migrations.AddIndex(
            model_name="limitkey",
            index=models.Index(fields=["review_at"], name="jobs_limitkey_review"),
        ),
        migrations.AddField(
            model_name="storedschedule",
            name="job",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="jobs.job",
            ),
        ),
        migrations.AddIndex(
            model_name="storedschedule",
            index=models.Index(
                condition=models.Q(("check_at__isnull", False)),
                fields=["check_at"],
                name="jobs_storedschedule_check",
            ),
        ),
        migrations.AddIndex(
            model_name="storedschedule",
            index=models.Index(
                condition=models.Q(("error__isnull", False)),
                fields=["name"],
                name="jobs_storedschedule_broken",
            ),
        ),
    ]
