from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("files", "0001_initial")]

    operations = [
        migrations.AddField(model_name="picture", name="job_id", field=models.UUIDField(null=True)),
    ]
