"""The two steps of `prune_files`: mark the objects that nothing refers to, and delete old ones."""

import posixpath

from django.conf import settings
from django.core.files.storage import default_storage
from django.db.models.functions import Now

from eventail import sweepers
from eventail.files.listing import names_after
from eventail.files.models import File
from eventail.files.storage import PREFIX


def mark_unreferenced(after: str) -> str | None:
    """Set `unreferenced_since` for the unreferenced objects in one page of the storage.

    Return the name after which the next page starts, or None at the end. An object's own date does
    not tell when it lost its last reference, so its age counts from when we first see it without
    one.
    """
    page = names_after(PREFIX, after, sweepers.BATCH_SIZE)
    names = [name for name in page if _is_safe_name(name)]
    known = set(File.objects.filter(name__in=names).values_list("name", flat=True))
    without_row = [File(name=name) for name in names if name not in known]
    File.objects.bulk_create(without_row, ignore_conflicts=True)
    unmarked = File.objects.filter(name__in=names, picture=None, unreferenced_since=None)
    unmarked.update(unreferenced_since=Now())
    return page[-1] if page else None


def delete_old_unreferenced() -> int:
    """Delete a batch of the objects that have been unreferenced for the minimum age.

    The rows are deleted first, so that no one can attach a file whose object is about to go. If a
    crash or an outage then leaves an object behind, `mark_unreferenced` finds it again.
    """
    cutoff = Now() - settings.FILE_MINIMUM_AGE
    files = sweepers.delete_batch(File.objects.filter(picture=None, unreferenced_since__lte=cutoff))
    for file in files:
        default_storage.delete(file.name)
    return len(files)


def _is_safe_name(name: str) -> bool:
    """Whether the storage takes the name as it is. It would resolve "eventail/../x" to "x"."""
    return posixpath.normpath(name) == name and "\\" not in name and name.isprintable()
