"""Which errors have the same cause, by the messages that libraries really give."""

import errno
import os
import random
import shlex
import smtplib
import string
import subprocess
import urllib.error
from datetime import UTC, datetime, timedelta
from ipaddress import IPv4Address, IPv6Address
from uuid import UUID

import pytest
import requests
import urllib3
from botocore.exceptions import ClientError
from django.core.exceptions import ValidationError
from django.db import connection

from jobs.attempt.errors import describe_error
from jobs.models.error_wording import wording_of

pytestmark = pytest.mark.django_db

BASE62 = string.ascii_letters + string.digits
QUOTES = ["« {} »", "„{}“", "»{}«", "「{}」", "\u2018{}\u2019", "“O\u2019{}”"]


def wordings(errors):
    """Takes exceptions, or the messages of some."""
    stored = [describe_error(e if isinstance(e, Exception) else Exception(e)) for e in errors]
    with connection.cursor() as cursor:
        cursor.execute(
            f"SELECT {wording_of('type', 'message')} "
            "FROM unnest(%s::text[], %s::text[]) AS error (type, message)",
            [[error.type for error in stored], [error.message for error in stored]],
        )
        return [wording for (wording,) in cursor.fetchall()]


class Values(random.Random):
    """What differs between two jobs that fail for the same reason."""

    def number(self):
        return self.choice([404, 550, 503, 1, self.randrange(1000), self.randrange(10**12)])

    def letters(self, alphabet, count):
        return "".join(self.choices(alphabet, k=count))

    def word(self):
        return self.letters(string.ascii_lowercase, self.randint(2, 9))

    def name(self):
        names = ["Ada", "Ada Lovelace", "O'Brien", "", 'the "best" one', "José Núñez", "山田 太郎"]
        return self.choice([*names, "error 404", "a, b", 'it\'s "x"', "C:\\", self.word()])

    def id(self):
        uuid = UUID(int=self.getrandbits(128))
        prefixed = f"{self.choice(['req', 'cus'])}_{self.letters(BASE62, 14)}"
        ids = [uuid, uuid.hex, uuid.hex[:8], prefixed, self.letters(BASE62, 32)]
        return self.choice([*ids, self.number(), f"INV-{self.number()}"])

    def host(self):
        return f"{self.word()}.{self.choice(['example.com', 'test', 'a-1.example.org'])}"

    def email(self):
        local = self.choice([self.word(), f"{self.word()}.o+{self.number()}", "o'brien", "josé"])
        return f"{local}@{self.host()}"

    def path(self):
        query = self.choice(["", f"?status={self.number()}&q={self.word()}%20x"])
        return f"/{self.word()}/{self.id()}{query}"

    def url(self):
        return f"https://{self.host()}{self.path()}"

    def address(self):
        v4, v6 = IPv4Address(self.getrandbits(32)), IPv6Address(self.getrandbits(128))
        hosts = [v4, v6, "::1", f"{v4}:80", f"[{v6}]:80", f"{self.word()}:6379", self.host()]
        return self.choice(
            [*hosts, self.email(), self.url(), self.path(), hex(self.getrandbits(48))]
        )

    def time(self):
        moment = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=self.uniform(0, 4e7))
        long = moment.strftime("%A, %B %d, %I:%M %p")
        return self.choice([moment, moment.isoformat(), moment.date(), moment.ctime(), long])


def from_requests(v, status, reason=""):
    response = requests.Response()
    response.status_code, response.reason, response.url = status, reason, v.url()
    with pytest.raises(requests.HTTPError) as raised:
        response.raise_for_status()
    return raised.value


def from_urllib3(v, reason, path=""):
    pool = urllib3.HTTPSConnectionPool(v.host(), v.choice([443, 8443]))
    if isinstance(reason, int):
        text = f"<Connection at {v.getrandbits(48):#x}>: Failed to connect: {os_error(reason)}"
        reason = OSError(text)
    return requests.ConnectionError(urllib3.exceptions.MaxRetryError(pool, v.path() + path, reason))


def from_botocore(code):
    return ClientError({"Error": {"Code": code, "Message": "No"}}, "HeadObject")


def os_error(number, *filename):
    return OSError(number, os.strerror(number), *filename)


def refused(v, code, text):
    return smtplib.SMTPRecipientsRefused({(to := v.email()): (code, text.format(to).encode())})


def too_many(status):
    return urllib3.exceptions.ResponseError(f"too many {status} error responses")


# Each is a function that makes an error, and then the things that give it different causes.
KINDS = {
    "requests": (from_requests, 404, 410, 500, 503),
    "requests, wrapped": (lambda v, x: f"Order {v.id()}: {from_requests(v, x)}", 502, 503),
    "urllib": (lambda v, x: urllib.error.HTTPError(v.url(), x, "No", {}, None), 403, 404),
    "urllib, no connection": (lambda v, x: urllib.error.URLError(os_error(x)), 110, 111),
    "urllib3": (from_urllib3, errno.ECONNREFUSED, errno.ETIMEDOUT, too_many(502), too_many(503)),
    "httpx": (lambda v, x: f"Server error '{x}' for url '{v.url()}'", "520 ", "521 ", "521 Down"),
    "aiohttp": (
        lambda v, x: f"{x[0]}, message={x[1]!r}, url={v.url()!r}",
        *[(502, ""), (503, ""), (503, "Try later")],
    ),
    "botocore": (
        lambda v, x: from_botocore(x),
        *["403", "404", "NoSuchKey", "NoSuchBucket", "ResourceInUseException", "KMSKeyNotFound"],
    ),
    "stripe": (
        lambda v, x: f"Request req_{v.letters(BASE62, 14)}: {x}: 'cus_{v.letters(BASE62, 14)}'",
        *["No such customer", "No such price", "(Status 402) No", "(Status 429) No"],
    ),
    "a body in JSON": (
        lambda v, x: f'HTTP 400: {{"id":"{v.word()}",{x},"user":"{v.word()}"}}',
        *['"error":"invalid_grant"', '"error":"invalid_client"', '"code":21211', '"code":21614'],
    ),
    "a body in Python": (
        lambda v, x: f"Error code: 429 - { ({'error': {'message': x, 'param': v.word()}}) }",
        *["Slow down", "You're out of credit"],
    ),
    "the server's words": (lambda v, x: f"HTTP 400: {x!r} for {v.id()}", "Too old", b"Too new"),
    "smtplib": (
        lambda v, x: smtplib.SMTPDataError(x[0], f"{x[1]} {v.id()}".encode()),
        *[(451, "No"), (550, "No"), (550, "5.1.1 No"), (550, "5.7.1 No"), (550, "5.7.1 Spam")],
        *[(550, "You can't send"), (550, "You can't relay"), (550, "Two\nlines")],
    ),
    "smtplib, by recipient": (
        lambda v, x: refused(v, *x),
        *[(450, "<{}>: Rejected"), (550, "<{}>: Rejected"), (550, "5.1.1 <{}>: Rejected")],
        *[(550, "5.2.2 <{}>: Rejected"), (550, "5.2.2 <{}>: Mailbox full")],
    ),
    "smtplib, by sender": (lambda v, x: smtplib.SMTPSenderRefused(x, b"No", v.email()), 530, 553),
    "a reply as text": (lambda v, x: smtplib.SMTPResponseException(*x), (421, "No"), (554, "No")),
    "errno": (lambda v, x: OSError(x, "Failed", v.name()), 5, 28, 122),
    "an exit status": (lambda v, x: subprocess.CalledProcessError(x, ["cp", v.name()]), 1, 2, -9),
    "a shell command": (
        lambda v, x: subprocess.CalledProcessError(x, shlex.join(["cp", v.name(), v.word()])),
        *[1, 2],
    ),
    "several arguments": (lambda v, x: Exception(x, v.number(), v.name()), "No stock", "Not paid"),
    "validation, of no field": (lambda v, x: ValidationError(x), "Too young", "Out of stock"),
    "other languages' quotes": (
        lambda v, x: f"L\u2019article {v.choice(QUOTES).format(v.word())} {x}",
        *["n\u2019existe pas", "n\u2019est pas actif"],
    ),
    "a count after a word for a code": (
        lambda v, x: f"{v.number()} {x} failed: {v.number()} {x} in /a {v.number()},000 times",
        *["rows", "строк"],
    ),
    "validation": (
        lambda v, x: ValidationError({"email": x.format(v.word())}),
        *["This field is required.", "“{}” is not valid.", "Too young"],
    ),
    "nested": (
        lambda v, x: requests.ConnectionError("Connection aborted.", x),
        *[os_error(104), os_error(32), OSError("Remote end closed"), OSError("Bad line")],
    ),
    "PostgreSQL": (
        lambda v, x: f'duplicate key "shop_key"\nDETAIL:  Key ({x})=((a) {v.name()}) exists.',
        *["name", "slug"],
    ),
    "a key": (lambda v, x: KeyError(v.choice([v.number(), v.name(), (v.number(), v.name())])), 0),
    "after a word for a code": (lambda v, x: f"{x} {v.time()}", "Sync error", "No status"),
    "ids": (lambda v, x: f"Order {v.id()} {x}", "not found", "Not Found", "not paid", "未付款"),
    "a number first": (lambda v, x: f"{v.number()} orders {x}", "failed", "are late"),
    "a count": (
        lambda v, x: f"The query returned {v.number()} {x}, got {v.number()}",
        "rows",
        "ms",
    ),
    "a list": (lambda v, x: f"{x}: {[v.number() for _ in range(v.randint(1, 9))]}", "Gone", "New"),
    "a plural": (lambda v, x: f"{v.choice(['1 row', '-2.5 rows'])} too {x}", "low", "slow"),
    "addresses": (lambda v, x: f"Cannot reach {v.address()} ({x})", "refused", "timed out"),
    "times": (lambda v, x: f"It {x} on {v.time()}.", "expired", "begins"),
    "quotes": (lambda v, x: f"Can't find {v.name()!r}: it's {x} by {v.name()!r}", "held", "sold"),
    "apostrophes": (lambda v, x: f"The users' {x} isn't the admins' one", "file", "group"),
    "an instance": (lambda v, x: f"<User: {v.name()}> has no {x}", "team", "plan"),
    "cut in a URL": (lambda v, x: from_urllib3(v, x, "a%20/" * v.randint(90, 200)), 110, 111),
    "cut in a value": (
        lambda v, x: f"{x[0]} {v.id()} {' '.join(v.word() for _ in range(200))!r} is {x[1]}",
        *[("Title", "long"), ("Title", "taken"), ("Body", "long")],
    ),
    "cut in the words": (
        lambda v, x: f"HTTP {x[0]} for {v.id()}: {'Please try again later. ' * 40}{v.id()} {x[1]}",
        *[(502, "down"), (503, "down"), (503, "busy")],
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_values_make_no_difference_and_codes_and_words_do(kind):
    make, *causes = KINDS[kind]
    values, seen = Values(kind), {}
    for cause in causes:
        errors = [make(values, cause) for _ in range(40)]
        samples = dict(zip(wordings(errors), map(str, errors), strict=True))
        assert len(samples) == 1, samples
        assert not samples.keys() & seen.keys(), (samples, seen)
        seen |= samples


@pytest.mark.parametrize(
    "message",
    [
        "HTTP {}",
        "{} Mailbox unavailable",
        "Bad reply b'{{\"code\": {}}}'",
        "HTTP/1.1 {}",
        "status={}",
        "status_code: {}",
        "Unexpected status code {}.",
        "<Response [{}]>",
        "<HttpError {} when requesting it>",
        "Mailgun API response {} (No)",
        "The server responded with {}",
        "The API returned {} for order 7",
        "Got a {} from the bank",
        "Request failed with {}: no",
        '{{"status": "{}"}}',
        "ffmpeg exited with code {}",
        "Error {} connecting to redis:6379.",
        "Upload failed: {}",
        "Delivery failed ({})",
        "Expected 200, got {}",
        "{}",
        "{}: no",
        "[{}] no",
        "GET https://a.example/orders/7 -> {}",
        "POST /v1/charges {}",
        "https://a.example: {}",
        "('Vendor error', {})",
        "The relay said no: {} 5.0.0",
    ],
)
def test_a_code_is_known_by_the_words_around_it(message):
    first, second = wordings([message.format(502), message.format(503)])
    assert first != second


def test_a_bare_number_is_a_status_unless_it_is_a_key():
    assert len(set(wordings([requests.HTTPError(502), requests.HTTPError(503)]))) == 2
    assert len(set(wordings([KeyError(502), KeyError(503)]))) == 1


def test_random_letters_are_nearly_always_known_for_an_id():
    values = Values(0)
    ids = [values.letters(string.ascii_letters, 20) for _ in range(200)]
    plain, *others = wordings(["Trace lost", *(f"Trace {id} lost" for id in ids)])
    assert others.count(plain) >= 190
