"""Pictures, and a row for each file in the storage."""

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.urls import reverse

from eventail.accounts.models import User
from eventail.sessions.models import Session

ORIGINAL = "original"
NOT_PROCESSED = "The site could not process it. Upload it again."


class Picture(models.Model):
    """A user's avatar or a session's teaser.

    Its `files` include the sizes that pages show. `state` and `error` describe its latest upload,
    so the earlier sizes stay on show while that upload is processed, and if it fails.
    """

    class State(models.TextChoices):
        """What has become of the latest upload."""

        PROCESSING = "processing"
        READY = "ready"
        FAILED = "failed"

    user = models.OneToOneField(User, models.CASCADE, null=True, related_name="avatar")
    session = models.OneToOneField(Session, models.CASCADE, null=True, related_name="teaser")
    # The id of the latest original. Ids only grow, so the higher one is the later upload.
    upload_id = models.BigIntegerField(default=0)
    # The job that processes that original.
    job_id = models.UUIDField(null=True)
    state = models.CharField(max_length=10, choices=State, default=State.PROCESSING)
    error = models.TextField(blank=True)

    class Meta:
        constraints = (
            models.CheckConstraint(
                condition=Q(user__isnull=True) ^ Q(session__isnull=True), name="one_owner"
            ),
        )

    def __str__(self) -> str:
        return f"Avatar of {self.user}" if self.user_id else f"Teaser of {self.session}"

    @property
    def sizes(self) -> dict[str, "File"]:
        """The processed files, by their labels "large" and "small"."""
        return {file.label: file for file in self.files.all() if file.label != ORIGINAL}


class File(models.Model):
    """One object in the storage: an uploaded original, or a size made from one.

    The row is created before the object is written, and deleted before the object is deleted. A
    file without a picture is unreferenced, and the pruner deletes it after a while.
    """

    name = models.TextField(unique=True)
    picture = models.ForeignKey(Picture, models.SET_NULL, null=True, related_name="files")
    label = models.CharField(max_length=10, blank=True)
    width = models.PositiveIntegerField(null=True)
    height = models.PositiveIntegerField(null=True)
    created_at = models.DateTimeField(auto_now_add=True)
    unreferenced_since = models.DateTimeField(null=True)

    class Meta:
        constraints = (
            models.CheckConstraint(
                condition=Q(picture=None) | Q(unreferenced_since=None),
                name="referenced_files_do_not_age",
            ),
        )
        indexes = (
            # For the pruner.
            models.Index(
                fields=["unreferenced_since"], condition=Q(picture=None), name="unreferenced_files"
            ),
        )

    def __str__(self) -> str:
        return f"{self.label.capitalize() or 'Stray'} {self.pk}"

    @property
    def url(self) -> str:
        if base := settings.S3_PUBLIC_BASE_URL:
            return f"{base.rstrip('/')}/{self.name}"
        return reverse("file", args=[self.name])
