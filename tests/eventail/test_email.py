import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest.mock import Mock

import pytest

import jobs
from eventail.invites.models import Invite
from eventail.mail import messages
from eventail.mail.tasks import send_email
from jobs.models import Job
from jobs.testing import enqueued
from tests.eventail.helpers import invite, states, work
from tests.support.ports import free_port
from tests.support.smtp import link_in

GUEST = "guest@example.com"


def page(client, team):
    return client.get(f"/teams/{team.pk}/invites/").text


def test_an_invite_has_text_and_html_and_its_token_is_not_in_the_job(manager, team, mail_server):
    invite(manager, team, GUEST)
    [job] = enqueued(send_email)
    work()
    [message] = mail_server.delivered
    token = Invite.objects.get().token
    assert link_in(message) == f"http://127.0.0.1:3000/invites/{token}/"
    assert link_in(message) in message.get_body(["html"]).get_content()
    assert token[32:] not in repr((job.args, job.kwargs))


def test_a_teams_name_stays_text_and_keeps_the_subject_on_one_line(manager, team, mail_server):
    team.name = "R&D <b>\r\nBcc: x@example.com\u2028Ü"
    team.save()
    invite(manager, team, GUEST)
    work()
    [message] = mail_server.delivered
    assert message["Subject"].lstrip() == "You are invited to join R&D <b> Bcc: x@example.com Ü"
    assert "R&D <b>" in message.get_body(["plain"]).get_content()
    assert "R&amp;D &lt;b&gt;" in message.get_body(["html"]).get_content()


def test_a_name_that_looks_like_an_encoded_word_is_not_decoded(manager, team, mail_server):
    team.name = "=?utf-8?q?one=0Atwo?="
    team.save()
    invite(manager, team, GUEST)
    work()
    [message] = mail_server.delivered
    assert message["Subject"].replace("\u2060", "").endswith(f"join {team.name}")


def test_of_twenty_recipients_451_is_retried_550_fails_and_the_rest_arrive(
    manager, team, mail_server
):
    addresses = [f"guest{number}@example.com" for number in range(20)]
    mail_server.answers["RCPT", addresses[3]] = ["451 Try later"]
    mail_server.answers["RCPT", addresses[7]] = ["550 No such <user>"]
    invite(manager, team, ", ".join(addresses))
    assert page(manager, team).count("Waiting to be sent") == 20
    work()
    assert states(send_email) == ["completed"] * 18 + ["failed", "retryable"]
    assert "Will be tried again" in page(manager, team)
    work()
    assert sorted(mail_server.recipients) == sorted(set(addresses) - {addresses[7]})

    Job.objects.all().delete()  # As the cleaner will.
    assert page(manager, team).count(">Sent<") == 19
    assert "550 No such &lt;user&gt;" in page(manager, team)


@pytest.mark.parametrize(
    ("step", "answer"),
    [
        ("MAIL", "550 Sender not allowed"),
        ("DATA", "554 Looks like spam"),
        (("RCPT", GUEST), "530 Authentication required"),
        (("RCPT", GUEST), "553 5.7.1 <site@example.com>: Sender address rejected: not logged in"),
        (("RCPT", GUEST), "550 Sender verify failed"),
        (("RCPT", GUEST), "553 5.1.8 No such domain"),
    ],
)
def test_a_refusal_that_the_operator_can_mend_is_retried(manager, team, mail_server, step, answer):
    mail_server.answers[step] = [answer]
    invite(manager, team, GUEST)
    work()
    assert states(send_email) == ["retryable"]
    work()
    assert mail_server.recipients == [GUEST]


@pytest.mark.parametrize("fault", ["login refused", "server down", "server silent"])
def test_a_server_that_cannot_be_used_is_tried_again(manager, team, mail_server, settings, fault):
    if fault == "login refused":
        mail_server.accepts_login = False
    elif fault == "server down":
        settings.EMAIL_PORT = free_port()
    else:
        mail_server.stall_next_message, settings.EMAIL_TIMEOUT = True, 0.5
    invite(manager, team, GUEST)
    work()
    assert states(send_email) == ["retryable"]


def test_a_retry_keeps_the_message_id_and_sending_again_does_not(manager, team, mail_server):
    mail_server.answers["DATA"] = ["451 Try later"]
    invite(manager, team, GUEST)
    work()
    work()
    manager.post(f"/invites/{Invite.objects.get().pk}/send/")
    work()
    first, retry, again = (message["Message-ID"] for message in mail_server.offered)
    assert first == retry != again


def test_an_accented_domain_is_sent_to(manager, team, mail_server):
    invite(manager, team, "guest@bücher.example")
    work()
    assert mail_server.recipients == ["guest@xn--bcher-kva.example"]


def test_a_template_that_does_not_render_fails_at_once(manager, team, monkeypatch):
    monkeypatch.setattr(Invite, "template", "email/missing")
    invite(manager, team, GUEST)
    work()
    assert states(send_email) == ["failed"]
    assert "could not write the email" in page(manager, team)


def test_an_invite_revoked_in_the_meantime_sends_nothing(manager, team, mailoutbox):
    invite(manager, team, GUEST)
    manager.post(f"/invites/{Invite.objects.get().pk}/revoke/")
    work()
    assert (states(send_email), mailoutbox) == (["completed"], [])


def test_a_job_that_ended_without_a_word_shows_as_not_sent(manager, team):
    invite(manager, team, GUEST)
    assert jobs.cancel(Job.objects.get().id)
    assert "Could not be sent" in page(manager, team)
    Job.objects.all().delete()
    assert "Could not be sent" in page(manager, team)


@pytest.mark.parametrize(
    ("error", "detail"),
    [(SystemExit(), "could not send the email"), (OSError(), "could not be reached")],
    ids=["unrecorded", "recorded"],
)
def test_an_email_whose_job_was_given_up_is_recorded_as_failed(
    manager, team, settings, monkeypatch, error, detail
):
    settings.TASKS = {"default": settings.TASKS["default"] | {"OPTIONS": {"MAX_ATTEMPTS": 1}}}
    monkeypatch.setattr(messages, "send_message", Mock(side_effect=error))
    invite(manager, team, GUEST)
    work()
    assert states(send_email) == ["failed"]
    assert Invite.objects.get().delivery == "failed"
    assert detail in page(manager, team)


@pytest.mark.parametrize("first", ["250", "451 Try later"])
def test_sending_again_twice_sends_once(manager, team, mail_server, first):
    mail_server.answers["DATA"] = [] if first == "250" else [first]
    invite(manager, team, GUEST)
    work()
    mail_server.delivered.clear()
    for _ in range(2):
        manager.post(f"/invites/{Invite.objects.get().pk}/send/")
    work()
    assert states(send_email) == ["completed", "completed"]
    assert mail_server.recipients == [GUEST]


@pytest.fixture
def provider(settings):
    """Answers like Mandrill's API, with `provider.answer` as HTTP status and delivery status."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.body = self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(server.answer[0])
            self.end_headers()
            self.wfile.write(json.dumps([{"email": GUEST, "status": server.answer[1]}]).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        settings.EMAIL_BACKEND = "anymail.backends.mandrill.EmailBackend"
        url = f"http://127.0.0.1:{server.server_port}/"
        settings.ANYMAIL = {"MANDRILL_API_KEY": "dummy", "MANDRILL_API_URL": url}
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("answer", "state"),
    [
        ((200, "sent"), "completed"),
        ((200, "rejected"), "failed"),
        ((200, "invalid"), "failed"),
        ((200, "failed"), "retryable"),
        ((401, "error"), "retryable"),
        ((503, "error"), "retryable"),
    ],
)
def test_only_a_providers_refusal_of_the_recipient_is_final(manager, team, provider, answer, state):
    provider.answer = answer
    invite(manager, team, GUEST)
    work()
    assert states(send_email) == [state]


@pytest.mark.parametrize(
    ("name", "gets_one"), [("mandrill", True), ("mailjet", False), ("mailersend", False)]
)
def test_a_provider_that_would_refuse_a_message_id_gets_none(
    manager, team, provider, settings, name, gets_one
):
    provider.answer = (503, "error")
    settings.EMAIL_BACKEND = f"anymail.backends.{name}.EmailBackend"
    keys = dict.fromkeys(["API_KEY", "SECRET_KEY", "API_TOKEN"], "dummy")
    options = keys | {"API_URL": f"http://127.0.0.1:{provider.server_port}/"}
    settings.ANYMAIL = {f"{name.upper()}_{option}": value for option, value in options.items()}
    invite(manager, team, GUEST)
    work()
    assert GUEST.encode() in provider.body
    assert (b"Message-ID" in provider.body) == gets_one
