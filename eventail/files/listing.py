"""Lists the names in the storage in order, a page at a time. Django's `listdir` loads them all."""

import heapq
import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from django.core.files.storage import FileSystemStorage, storages

from eventail.files.s3_internals import boto3_client


def names_after(prefix: str, after: str, limit: int) -> list[str]:
    """Return up to `limit` names under `prefix` that sort after `after`; none at the end."""
    storage: Any = storages["default"]
    if isinstance(storage, FileSystemStorage):
        return list(islice(_walk_in_order(Path(storage.location), prefix, after, limit), limit))
    paginator = boto3_client(storage).get_paginator("list_objects_v2")
    pages = paginator.paginate(
        Bucket=storage.bucket_name, Prefix=prefix, StartAfter=after or prefix, MaxKeys=limit
    )
    # S3 may answer with fewer keys than were asked for, even none, and still have more.
    for page in pages:
        if entries := page.get("Contents"):
            return [entry["Key"] for entry in entries]
    return []


def _walk_in_order(root: Path, folder: str, after: str, limit: int) -> Iterator[str]:
    """Yield the files under `folder` in order, keeping at most `limit` names for each level."""
    last = ""
    while page := heapq.nsmallest(
        limit, (n for n in _entries_after(root, folder, after) if n > last)
    ):
        for name in page:
            if name.endswith("/"):
                yield from _walk_in_order(root, name, after, limit)
            else:
                yield name
        last = page[-1]


def _entries_after(root: Path, folder: str, after: str) -> Iterator[str]:
    """Yield the folder's files that sort after `after`, and its subfolders that may hold some."""
    if not (root / folder).is_dir():
        return
    with os.scandir(root / folder) as entries:
        for entry in entries:
            is_folder = entry.is_dir(follow_symlinks=False)
            name = folder + entry.name + ("/" if is_folder else "")
            if name > after or (is_folder and after.startswith(name)):
                yield name
