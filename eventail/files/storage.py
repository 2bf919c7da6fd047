"""Writes files to the storage, and attaches them to pictures or detaches them."""

import secrets
from datetime import timedelta
from typing import Any

from django.core.files.base import File as Content
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now

from eventail.files.models import ORIGINAL, File, Picture
from eventail.files.s3_internals import set_content_type

PREFIX = "eventail/"
PUBLIC_NAME_PATTERN = PREFIX + r"public/[0-9a-f]{2}/[0-9a-f]{32}\.webp"

# A new file is unreferenced until it is attached. Its age starts to count only after this period,
# so the pruner leaves it alone however low the minimum age is set.
ATTACH_GRACE_PERIOD = timedelta(hours=1)


class PrunedError(Exception):
    """The pruner deleted the file before it was attached to a picture."""


def store(content: "Content[Any]", label: str, **fields: int) -> File:
    """Write an object under a new random name, and return its row.

    Call this outside any transaction, so that the row is committed before the object exists and the
    pruner never finds the object without it.
    """
    token = secrets.token_hex(16)
    folder, suffix = ("private", "") if label == ORIGINAL else ("public", ".webp")
    file = File.objects.create(
        name=f"{PREFIX}{folder}/{token[:2]}/{token}{suffix}",
        label=label,
        unreferenced_since=Now() + ATTACH_GRACE_PERIOD,
        **fields,
    )
    # S3 serves an object with the type that it was stored with, so the uploader must not choose it.
    set_content_type(content, "image/webp" if suffix else "application/octet-stream")
    default_storage.save(file.name, content)
    return file


def attach(file: File, picture: Picture) -> None:
    """Give the file to a picture, which protects it from the pruner."""
    if not File.objects.filter(pk=file.pk).update(picture=picture, unreferenced_since=None):
        raise PrunedError(f"File {file.pk} was pruned before it was used.")


def detach(files: QuerySet[File]) -> None:
    """Take the files from their picture. The pruner deletes them after the minimum age."""
    files.update(picture=None, unreferenced_since=Now())


@transaction.atomic
def remove_picture(**owner: Any) -> None:
    """Delete the owner's picture, if there is one. `owner` is `user=...` or `session=...`."""
    # The lock waits for a job that is attaching its sizes, so that those are detached too. A job
    # that comes later finds no picture, and stops.
    if picture := Picture.objects.select_for_update().filter(**owner).first():
        detach(picture.files.all())
        picture.delete()
