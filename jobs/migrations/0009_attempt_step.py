from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("jobs", "0008_awaited_jobs")]

    operations = [
        migrations.AddField(
            model_name="attempt",
            name="step_name",
            field=models.TextField(null=True),
        ),
    ]
