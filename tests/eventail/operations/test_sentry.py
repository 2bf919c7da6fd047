"""SENTRY_DSN, with the real SDK and a local server in Sentry's place."""

import gzip
import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from django.core.exceptions import ImproperlyConfigured

from tests.eventail.helpers import Visitor, seed
from tests.support.ports import free_port
from tests.support.site import get


@pytest.fixture
def events(site):
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            envelope = gzip.decompress(self.rfile.read(int(self.headers["Content-Length"])))
            received.extend(i for i in map(json.loads, envelope.splitlines()) if "level" in i)
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        site.env["SENTRY_DSN"] = f"http://dummy@127.0.0.1:{server.server_port}/1"
        yield received
        server.shutdown()


def test_the_errors_of_a_job_and_a_view_are_reported_without_the_invites_link(site, events):
    server = site.serve(EMAIL_SMTP_HOST="127.0.0.1", EMAIL_SMTP_PORT=str(free_port()))
    visitor = Visitor(site.url).sign_in(*seed(site))
    team = visitor.submit("/teams/new/", name="Crew").url.removeprefix(visitor.url)
    visitor.submit(f"{team}invites/", emails="guest@example.com")
    from_job = server.wait_until(lambda: events and events[0])
    assert from_job["exception"]["values"][-1]["type"] == "ConnectionRefusedError"
    assert from_job["tags"]["task"] == "eventail.mail.tasks.send_email"

    show_token = "from eventail.invites.models import Invite; print(Invite.objects.first().token)"
    token = site.shell(show_token).strip()
    site.query("ALTER TABLE invites_invite RENAME TO gone")
    assert get(site.port, f"/invites/{token}/").status == 500
    server.wait_until(lambda: any("invites/" in event.get("transaction", "") for event in events))
    assert token[32:] not in json.dumps(events)


def test_without_the_variable_there_is_no_middleware(load):
    assert "MIDDLEWARE" not in load().TASKS["default"]["OPTIONS"]


def test_a_bad_value_is_refused_and_not_repeated(load):
    with pytest.raises(ImproperlyConfigured, match="SENTRY_DSN") as refusal:
        load(SENTRY_DSN="hunter2@127.0.0.1")
    assert "hunter2" not in str(refusal.value)


def test_the_variable_without_the_sdk_is_refused(load, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentry_sdk", None)
    with pytest.raises(ImproperlyConfigured, match="Install the `sentry` extra"):
        load(SENTRY_DSN="http://dummy@127.0.0.1:1/1")
