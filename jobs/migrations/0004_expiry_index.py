from django.db import migrations, models

from jobs.migrations._operations import AddIndexWhileInUse


class Migration(migrations.Migration):
    dependencies = [("jobs", "0003_meta_hooks_and_expiry")]
    atomic = False

    operations = [
        AddIndexWhileInUse(
            "job",
            models.Index(
                name="jobs_job_expiring",
                fields=["expires_at"],
                condition=models.Q(
                    blocked=False,
                    claim__isnull=True,
                    expires_at__isnull=False,
                    finished_at__isnull=True,
                ),
            ),
        ),
    ]
