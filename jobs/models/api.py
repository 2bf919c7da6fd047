"""Who may submit jobs over HTTP, and who submitted which job."""

import hashlib
import json
import secrets
from collections.abc import Iterable

from django.core.exceptions import ValidationError
from django.db import models
from django.db.models.functions import Now
from django.utils.translation import gettext_lazy as _

from jobs.definition import registry
from jobs.models.job import Job
from jobs.models.routing import QueueModel, job_reference


def digest(*parts: object) -> str:
    """Return a hash of JSON values, in which the order of an object's keys plays no part."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def task_paths(names: Iterable[str]) -> list[str]:
    """Check the tasks that a key is limited to. A typo would show only later, as a 403."""
    paths = list(dict.fromkeys(name.strip() for name in names))
    if unknown := [path for path in paths if registry.find(path) is None]:
        text = _("“%(path)s” is not the dotted path of a task.")
        raise ValidationError([ValidationError(text, params={"path": path}) for path in unknown])
    return paths


class ApiKey(QueueModel):
    """A key for submitting jobs over HTTP. Only its hash and its first characters are stored."""

    name = models.CharField(_("name"), max_length=100)
    prefix = models.TextField(_("begins with"), editable=False)
    # A key is 256 random bits, so a fast hash without salt is enough.
    digest = models.TextField(editable=False)
    tasks = models.JSONField(_("tasks"), default=list, blank=True)  # Paths. Empty means all.
    created_at = models.DateTimeField(_("created"), db_default=Now(), editable=False)
    revoked_at = models.DateTimeField(_("revoked"), null=True, editable=False)

    class Meta(QueueModel.Meta):
        verbose_name = _("API key")
        verbose_name_plural = _("API keys")
        default_permissions = ("view", "add", "change")
        constraints = (models.UniqueConstraint(name="jobs_apikey_digest", fields=["digest"]),)

    def __str__(self) -> str:
        return self.name

    def generate(self) -> str:
        """Give this row a new key, and return that key. It cannot be read back later."""
        key = f"jobs_{secrets.token_hex(32)}"
        self.prefix, self.digest = key[:11], digest(key)
        return key


class Submission(QueueModel):
    """Records that `caller` submitted `job`, and so may see it. The text columns are hashes."""

    # This is NULL only inside the transaction that enqueues the job.
    job = models.ForeignKey(Job, **job_reference(null=True, related_name="submissions"))
    caller = models.TextField()  # Of the API key and the client key.
    idempotency_key = models.TextField(null=True)
    request = models.TextField()  # Of the path and the body.

    class Meta(QueueModel.Meta):
        constraints = (
            models.UniqueConstraint(
                name="jobs_submission_once",
                fields=["caller", "idempotency_key"],
                condition=models.Q(idempotency_key__isnull=False),
            ),
        )
