"""Records who pressed which button, in the admin's own log."""

from django.apps import apps
from django.contrib.admin.models import CHANGE, LogEntry
from django.db.models import Model
from django.http import HttpRequest

MAX_TITLE_LENGTH = 200  # The size of the column `LogEntry.object_repr`.


def log_action(
    request: HttpRequest, model: type[Model], message: str, *objects: tuple[object, str]
) -> None:
    """Writes one entry for each object, which is given as its primary key and a title.

    The primary key is None for an entry that stands for many jobs.
    """
    content_type = apps.get_model("contenttypes", "ContentType").objects.get_for_model(model)
    LogEntry.objects.bulk_create(
        LogEntry(
            user_id=request.user.pk,
            content_type_id=content_type.pk,
            object_id=None if primary_key is None else str(primary_key),
            object_repr=title[:MAX_TITLE_LENGTH],
            action_flag=CHANGE,
            change_message=message,
        )
        for primary_key, title in objects
    )
