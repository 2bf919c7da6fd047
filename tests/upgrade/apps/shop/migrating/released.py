from io import StringIO

from django.core.management import call_command


def sql_of(migrations):
    """What `sqlmigrate` prints for each of these, without its comments."""
    found = {}
    for app, name in migrations:
        text = call_command("sqlmigrate", app, name, stdout=StringIO())
        found[f"{app}.{name}"] = [line for line in text.splitlines() if not line.startswith("--")]
    return found
