from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("jobs", "0002_worker_faults")]

    operations = [
        migrations.AddField("job", "meta", models.TextField(null=True)),
        migrations.AddField("job", "failure_hooks", models.TextField(null=True)),
        migrations.AddField("job", "expires_at", models.DateTimeField("expires", null=True)),
    ]
