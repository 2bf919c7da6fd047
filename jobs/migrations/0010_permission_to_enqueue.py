from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("jobs", "0009_attempt_step")]

    operations = [
        migrations.AlterModelOptions(
            name="job",
            options={
                "base_manager_name": "objects",
                "default_permissions": ("view",),
                "permissions": (
                    ("add_job", "Can enqueue jobs and store schedules by hand"),
                    ("change_job", "Can retry and cancel jobs, and pause queues and schedules"),
                    ("view_secrets", "Can see secrets in jobs"),
                ),
                "verbose_name": "job",
                "verbose_name_plural": "jobs",
            },
        ),
    ]
