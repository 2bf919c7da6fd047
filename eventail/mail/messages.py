"""Renders and sends an email, and decides whether a failure is worth retrying."""

import re
from smtplib import SMTPRecipientsRefused
from typing import Any
from urllib.parse import urlsplit

from anymail.exceptions import AnymailRecipientsRefused
from django.conf import settings
from django.core.mail import EmailMultiAlternatives
from django.template.loader import render_to_string
from django.urls import reverse

from eventail.mail.addresses import to_ascii

# Some servers, such as Postfix and Exim, report a refused login or sender only in their answer to
# RCPT. Those answers are about our set-up and not about the recipient, so we retry them.
AUTHENTICATION_REQUIRED = 530
SENDER_REFUSED = re.compile(rb"^5\.1\.[78] |sender (address rejected|verify failed)", re.IGNORECASE)

# These providers would refuse our Message-ID: Mailjet reserves the header, and MailerSend accepts
# extra headers only on its larger plans.
BACKENDS_WITHOUT_MESSAGE_ID = ("anymail.backends.mailjet.", "anymail.backends.mailersend.")


class NotAcceptedError(Exception):
    """The email provider answered that it did not take the message. The job is retried."""


def absolute_url(route: str, *args: str) -> str:
    """The full address of one of the site's pages, for a link in an email."""
    return settings.FRONTEND_BASE_URL.rstrip("/") + reverse(route, args=args)


def render(
    template: str, context: dict[str, Any], *, to: str, unique_id: str
) -> EmailMultiAlternatives:
    """Build an email from its three templates. `unique_id` goes into its Message-ID."""
    host = urlsplit(settings.FRONTEND_BASE_URL).hostname or "localhost"
    domain = f"[{host}]" if ":" in host else host.encode("idna").decode()
    subject = " ".join(render_to_string(f"{template}_subject.txt", context).split())
    message = EmailMultiAlternatives(
        # A mail client would decode a team's name such as "=?utf-8?q?...?=" as an encoded word. An
        # invisible character after the "=" makes it show the name as it was typed.
        subject=subject.replace("=?", "=\u2060?"),
        body=render_to_string(f"{template}.txt", context),
        to=[to_ascii(to)],
    )
    if not settings.EMAIL_BACKEND.startswith(BACKENDS_WITHOUT_MESSAGE_ID):
        message.extra_headers["Message-ID"] = f"<{unique_id}@{domain}>"
    message.attach_alternative(render_to_string(f"{template}.html", context), "text/html")
    return message


def send_message(message: EmailMultiAlternatives) -> None:
    """Give the message to the mail server or the provider, and raise if it is not taken."""
    message.send()
    # Anymail raises for the statuses "rejected" and "invalid", but only records "failed".
    status = getattr(message, "anymail_status", None)
    if status is not None and status.status == {"failed"}:
        raise NotAcceptedError("The email provider reported the message as failed.")


def is_permanent_refusal(error: Exception) -> bool:
    """Whether the recipient's address was refused, so that trying again would not help."""
    if isinstance(error, SMTPRecipientsRefused):
        return all(
            500 <= code < 600
            and code != AUTHENTICATION_REQUIRED
            and not SENDER_REFUSED.search(reply)
            for code, reply in error.recipients.values()
        )
    return isinstance(error, AnymailRecipientsRefused)


def describe_error(error: Exception) -> str:
    """Describe the error in one line, for the person who asked for the email.

    Details that concern only the operator are left out. They are in the job's own error.
    """
    if isinstance(error, SMTPRecipientsRefused):
        code, reply = next(iter(error.recipients.values()))
        text = " ".join(reply.decode(errors="replace").replace("\0", "").split())
        return f"The mail server answered: {code} {text[:200]}"
    if isinstance(error, AnymailRecipientsRefused):
        return "The email provider refuses this address."
    return "The mail server could not be reached, or did not take the message."
