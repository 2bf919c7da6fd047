"""What models need in order to store an email address, and to track an email's delivery."""

from typing import Any, ClassVar, TypeVar, cast

from django.db import models

from eventail.mail.addresses import MAX_LENGTH, normalize_if_valid
from eventail.mail.forms import AddressField
from jobs.models import Job


class AddressColumn(models.EmailField[str, str]):
    """A model field that normalizes its address on saving, whether or not a form was used."""

    def pre_save(self, model_instance: models.Model, add: bool) -> str:
        address = normalize_if_valid(getattr(model_instance, self.attname))
        setattr(model_instance, self.attname, address)
        return address

    def formfield(self, *args: Any, **kwargs: Any) -> Any:
        return AddressField(label=str(self.verbose_name).capitalize(), max_length=MAX_LENGTH)


class Delivery(models.TextChoices):
    """What has become of an email."""

    QUEUED = "queued", "Waiting to be sent"
    RETRYING = "retrying", "Will be tried again"
    SENT = "sent", "Sent"
    FAILED = "failed", "Could not be sent"
    WITHDRAWN = "withdrawn", "Not sent"


PENDING_DELIVERIES = (Delivery.QUEUED, Delivery.RETRYING)


class Mailing(models.Model):
    """The base of the models that send an email: invites and password resets.

    The row records the delivery of its latest email, so pages can show that after the job has been
    deleted.
    """

    # The prefix of the email's three templates: PREFIX_subject.txt, PREFIX.txt and PREFIX.html.
    template: ClassVar[str]

    job_id = models.UUIDField(null=True, editable=False)
    delivery = models.CharField(
        max_length=10, choices=Delivery, default=Delivery.QUEUED, editable=False
    )
    delivery_detail = models.TextField(blank=True, editable=False)
    sent_at = models.DateTimeField(null=True, editable=False)

    job_is_unfinished: bool  # Set by with_job_state().

    class Meta:
        abstract = True

    def recipient(self) -> str | None:
        """Where the email goes, or None if it should no longer be sent."""
        raise NotImplementedError

    def email_context(self) -> dict[str, Any]:
        """The templates' context. The job calls this, so no secret link is in its arguments."""
        raise NotImplementedError

    @property
    def delivery_status(self) -> Delivery:
        """The delivery to show. Read it only on rows from `with_job_state`.

        A job that was cancelled leaves `delivery` pending, and so does a failed one until its hook
        has run. So a pending email whose job has finished or is gone counts as failed.
        """
        if self.delivery in PENDING_DELIVERIES and not self.job_is_unfinished:
            return Delivery.FAILED
        return Delivery(self.delivery)


MailingT = TypeVar("MailingT", bound=Mailing)


def with_job_state(mailings: models.QuerySet[MailingT]) -> models.QuerySet[MailingT]:
    """Annotate each row with whether its job is unfinished, for `Mailing.delivery_status`.

    One statement reads both the row and its job. With two, an email that was sent between them
    would look as if it had failed.
    """
    unfinished = Job.objects.exclude(state__in=["completed", "failed", "cancelled"])
    is_unfinished = models.Exists(unfinished.filter(id=models.OuterRef("job_id")))
    return cast("models.QuerySet[MailingT]", mailings.annotate(job_is_unfinished=is_unfinished))
