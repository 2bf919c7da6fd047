from django.db import migrations, models
from django.db.models.functions import Now


class Migration(migrations.Migration):
    dependencies = [("jobs", "0012_task_history")]

    operations = [
        migrations.CreateModel(
            name="UsedForm",
            fields=[
                ("digest", models.TextField(primary_key=True, serialize=False)),
                ("used_at", models.DateTimeField(db_default=Now())),
                ("answer", models.JSONField(null=True)),
            ],
            options={
                "abstract": False,
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
    ]
