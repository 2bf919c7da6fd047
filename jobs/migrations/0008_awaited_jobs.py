import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("jobs", "0007_steps")]

    operations = [
        migrations.AddField(
            model_name="dependency",
            name="is_child",
            field=models.BooleanField(db_default=False),
        ),
        migrations.AddField(
            model_name="dependency",
            name="must_complete",
            field=models.BooleanField(db_default=False),
        ),
        migrations.AddField(
            model_name="dependency",
            name="owes_retry",
            field=models.BooleanField(db_default=False),
        ),
        migrations.AddField(
            model_name="dependency",
            name="step",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="jobs.step",
            ),
        ),
    ]
