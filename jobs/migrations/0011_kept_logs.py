from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("jobs", "0010_permission_to_enqueue")]

    operations = []
