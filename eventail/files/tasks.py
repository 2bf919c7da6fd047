"""The tasks that process an uploaded picture, and the sweeper that deletes unused files."""

from datetime import timedelta
from typing import Any

from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import transaction

from eventail import sweepers
from eventail.files import images, pruner, storage
from eventail.files.models import NOT_PROCESSED, File, Picture
from jobs import PermanentError, task


@task
def settle_picture(picture_id: int, upload_id: int) -> None:
    """Mark the upload as failed, unless `process_picture` has recorded a result.

    The original stays attached, so that retrying that job from the admin can still succeed. This
    is a task because a database from the first release may hold jobs of it.
    """
    Picture.objects.filter(
        pk=picture_id, upload_id=upload_id, state=Picture.State.PROCESSING
    ).update(state=Picture.State.FAILED, error=NOT_PROCESSED)


def _processing_failed(result: Any) -> None:
    settle_picture.call(*result.args, **result.kwargs)


@task(timeout=timedelta(minutes=5), on_failure=_processing_failed)
def process_picture(picture_id: int, upload_id: int) -> str:
    """Make the sizes of an upload, and show them in place of the picture's earlier ones."""
    # This matches no row once a later upload has replaced this one, or this one is ready. The
    # updates below go through it, so they cannot overwrite a later upload's state.
    still_wanted = Picture.objects.filter(pk=picture_id, upload_id=upload_id).exclude(
        state=Picture.State.READY
    )
    picture = still_wanted.first()
    if picture is None:
        return "no longer wanted"
    try:
        sizes = images.AVATAR_SIZES if picture.user_id else images.TEASER_SIZES
        resized_images = images.make_sizes(_read_original(upload_id), sizes)
    except images.BadImageError as error:
        with transaction.atomic():
            still_wanted.update(state=Picture.State.FAILED, error=str(error))
            storage.detach(picture.files.filter(pk=upload_id))
        raise PermanentError(str(error)) from error

    files = [
        storage.store(ContentFile(resized.data), label, width=resized.width, height=resized.height)
        for label, resized in resized_images.items()
    ]
    with transaction.atomic():
        if not still_wanted.update(state=Picture.State.READY, error=""):
            return "no longer wanted"
        storage.detach(picture.files.all())
        for file in files:
            storage.attach(file, picture)
    return "ready"


def _read_original(upload_id: int) -> bytes:
    """Fetch the upload before decoding it, so that an outage is not taken for a damaged image."""
    try:
        with default_storage.open(File.objects.get(pk=upload_id).name) as stored:
            return bytes(stored.read())
    except (File.DoesNotExist, FileNotFoundError):
        raise images.BadImageError("The uploaded file is missing. Upload it again.") from None


@task(every=settings.FILE_PRUNER_INTERVAL, priority=sweepers.PRIORITY)
def prune_files(after: str | None = "") -> dict[str, int]:
    """Mark one page of the storage, delete one batch, and enqueue a job for the rest.

    `after` is the name after which the page starts. It is None once the whole storage has been
    listed and only deleting is left.
    """
    if after is not None:
        after = pruner.mark_unreferenced(after)
    deleted = pruner.delete_old_unreferenced()
    if after is not None or deleted == sweepers.BATCH_SIZE:
        prune_files.enqueue(after)
    return {"deleted": deleted}
