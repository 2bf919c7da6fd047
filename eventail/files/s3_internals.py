"""The site's uses of what django-storages does not document about its S3 backend.

If an upgrade changes one, tests/eventail/test_library_internals.py fails.
"""

from typing import Any

from django.core.files.base import File


def boto3_client(storage: Any) -> Any:
    """Return the boto3 client of an S3Storage, which has its endpoint and credentials.

    We need it to list a bucket a page at a time. The storage's own `listdir` loads every name.
    """
    return storage.connection.meta.client


def set_content_type(content: "File[Any]", content_type: str) -> None:
    """Choose the type that S3 will record for this file. Other storages ignore it.

    S3Storage takes the type from this attribute. The documented `object_parameters` option can only
    give every object the same type.
    """
    vars(content)["content_type"] = content_type
