"""What the mask makes of one value or one text."""

import json
import sys
import traceback
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jobs.masking import HIDDEN, Mask
from tests.jobs.masking.forms import FORMS, OTHER_NAMES, SECRET_NAMES, STRUCTURES, WRITERS

SECRET = "hunter2-xyzzy"


def masked(text, mask=None):
    return (mask or Mask()).text(text).replace(HIDDEN, "*")


@pytest.mark.parametrize("form", FORMS)
def test_the_name_alone_decides_wherever_it_stands(form):
    for name in SECRET_NAMES:
        value = FORMS[form](name, SECRET)
        assert "xyz" not in str(Mask().value(value)), value
        assert masked(f"not {SECRET}!", Mask([("data", value)])) == "not *!", value
    for name in OTHER_NAMES:
        assert SECRET in str(Mask().value(FORMS[form](name, SECRET))), name


@settings(max_examples=300)
@given(
    st.text("QZ'\"\\ ,;:=&)(]}{é\n", max_size=8).map(lambda text: f"QQ{text}ZZ"),
    st.sampled_from(list(STRUCTURES.values())),
    st.sampled_from([WRITERS[name] for name in WRITERS if name != "pprint"]),
)
def test_a_quoted_value_is_hidden_whole_whatever_it_holds(secret, build, write):
    assert not {"Q", "Z"} & set(masked(write(build("password", secret))))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Cookie: a=one; b=two\nHost: x", "Cookie: *\nHost: x"),
        ('Cookie: a="one"; b="two", c=3', "Cookie: *"),
        ("cookie=a=one; b=two", "cookie=*"),
        ("passphrase: correct horse battery staple", "passphrase: *"),
        ("passphrase=correct horse, battery user=ada", "passphrase=* user=ada"),
        ("passphrase: the dogs' (own) dinner) is late", "passphrase: *"),
        ("tokens: ['one', 'tw]o'] were refused", "tokens: * were refused"),
        ("tokens: one, two", "tokens: *"),
        ("tokens=[\n  'one',\n  'two'\n] were refused", "tokens=* were refused"),
        ("auth=('ada', 'one'), timeout=3", "auth=*, timeout=3"),
        ("token=Token(id=1, text='one') expired", "token=* expired"),
        ("Login(pin=12)34, user=ada)", "Login(pin=*, user=ada)"),
        ("Login(pin=1234) failed", "Login(pin=*) failed"),
        ("{'pin': 1234, 'n': 1}", "{'pin': *, 'n': 1}"),
        ('{"secret of the shop": "one", "n": 1}', '{"secret of the shop": *, "n": 1}'),
        (r'said "{\"pin\": \"a\\\"b\", \"n\": 1}"', r'said "{\"pin\": *, \"n\": 1}"'),
        ("password='it''s' and more", "password=* and more"),
        ("password='one\nit's\n\ntwo' and more", "password=* and more"),
        ('password="""one\ntwo""" and more', "password=* and more"),
        ("password='cut off\nNext\nopened '/a'", "password=*\nNext\nopened '/a'"),
        ('Password: must have no " in it\nNext', "Password: *\nNext"),
        ("{'Cookie': 'a=one; '\n           'b=two',\n 'n': 1}", "{'Cookie': *,\n 'n': 1}"),
        ("cache key: orders-7\n  12 rows", "cache key: *\n  12 rows"),
        ("the tokens:\n  one\n  two\nNext", "the tokens:*\nNext"),
        ("password: |\n  one\n  two\nuser: ada", "password: *\nuser: ada"),
        ("Server=db;Pwd=a;b&c;Database=shop", "Server=db;Pwd=*;Database=shop"),
        ('Authorization: Digest username="ada", response="one"', "Authorization: Digest *"),
        ("curl -H 'X-Api-Key: b25l==' https://a.example", "curl -H 'X-Api-Key: *' https://a.example"),
        ("url: /a?token=one (Caused by Timeout)", "url: /a?token=* (Caused by Timeout)"),
        ("Key (token)=(one) already exists.", "Key (token)=* already exists."),
        ("cannot refresh token: Pool(port=443): timed out", "cannot refresh token: *: timed out"),
        ("pg_dump --password one two -h db", "pg_dump --password * -h db"),
        (
            "Command '['pg_dump', '--password', 'one', 'shop']' returned non-zero exit status 1.",
            "Command '['pg_dump', '--password', *, 'shop']' returned non-zero exit status 1.",
        ),
        ("['a --pass one', 'Bearer two', 'b']", "['a --pass *', 'Bearer *', 'b']"),
        ("a --pass 'o'\"'\"'!ne' b", "a --pass * b"),
        ("Command 'a --pass one' returned 1.", "Command 'a --pass *' returned 1."),
        (
            "[{'value': 'a', 'name': 'host'}, {'value': 'b}', 'name': 'pin'}, {'value': 'c'}]",
            "[{'value': 'a', 'name': 'host'}, {'value': *, 'name': 'pin'}, {'value': 'c'}]",
        ),
        ("https://x-access-token:one@git.example/a", "https://x-access-token:*@git.example/a"),
        ("smtp://ada@a.example:o/ne@mail:25", "smtp://ada@a.example:*@mail:25"),
        ("a -----BEGIN EC PRIVATE KEY-----\none\n-----END EC PRIVATE KEY----- b", "a * b"),
        ('postgres://app:o"ne@db', "postgres://app:*@db"),
        ("https://vault.example/db_password: one", "https://vault.example/db_password: *"),
        ("X-Bearer one, Bearer --two", "X-Bearer *, Bearer *"),
        ('"b" [... cut ...] i_key": "one"}', '"b" [... cut ...] i_key": *}'),
        ('File "a", line 1\n  f("I\'m", pin="a\'b")', 'File "a", line 1\n  f("I\'m", pin=*)'),
        ("İİİ pin=1234", "İİİ pin=*"),
    ],
)  # fmt: skip
def test_where_a_value_ends(text, expected):
    assert masked(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "passed=3, failed=0",
        "compass: north",
        "shipping=express&author=ada",
        "KeyError: 'token'",
        "KeyError('password')",
        "jwt.exceptions.ExpiredSignatureError: Signature has expired",
        "django.contrib.auth.models.User.DoesNotExist: User matching query does not exist.",
        "NoCredentialsError: Unable to locate credentials",
        'duplicate key value violates unique constraint "shop_token_key"',
        "missing fields: ['password', 'email', 'name']",
        "pg_dump --no-password --host db",
        "['pg_dump', '--no-password', '--host', 'db']",
        "cannot reach https://auth.example.com:8443/token or auth.example.com:443",
        "POST https://example.com/oauth/token: 503 Service Unavailable",
        "/app/shop/tokens.py:12: DeprecationWarning",
        "cannot open '/etc/keys/shop.pem': no such file",
        "usage: login <token> <user>",
        "Password:",
        '{"cache":"redis://cache:6379","to":"ada@example.com"}',
    ],
)
def test_ordinary_errors_are_left_as_they_are(text):
    assert masked(text) == text


@pytest.mark.parametrize(
    "value",
    [
        ["Please reset your password now", "ada@example.com"],
        ["https://example.com/token", "POST"],
        ["password", "email", "name"],
        ["pg_dump", "--no-password", "--host", "db"],
        {"name": "Ada", "value": 3},
    ],
)
def test_values_that_only_mention_a_secret_are_left_as_they_are(value):
    assert Mask([("data", value)]).value(value) == value


class InvalidToken(Exception):
    pass


def refuse(token, **more):
    if not more.get("password", ""): raise InvalidToken("It has expired.")  # noqa: E701 # fmt: skip


def traceback_of(function):
    with pytest.raises(InvalidToken) as raised:
        function()
    return "".join(traceback.format_exception(raised.value))


def test_lines_of_source_and_the_exceptions_class_are_left_as_they_are():
    def sign_in(key="a"):
        token = refuse(token=key, auth=(key, key), a={"Cookie": f"a={key}"}, b=f"pin: {key}")
        return token

    text = traceback_of(sign_in)
    assert "auth=(key, key)" in text
    assert masked(text) == text


def test_a_literal_in_a_line_of_source_is_hidden():
    text = masked(traceback_of(lambda: refuse(token="t0p", url="/a?pin=4711", n=1)))
    assert 'refuse(token=*, url="/a?pin=*", n=1)' in text
    assert text.endswith("InvalidToken: It has expired.\n")


@pytest.mark.parametrize(
    "source",
    [
        lambda secret: {"token": secret},
        lambda secret: f"postgres://app:{quote(secret, safe='')}@db/app",
        lambda secret: {"dsn": f"postgres://app:{quote(secret, safe='')}@db/app"},
        lambda secret: f"/a?pin={quote_plus(secret)}&n=1",
        lambda secret: json.dumps({"body": json.dumps({"pin": secret})}),
        lambda secret: f"tokens: {['other', secret]}",
        lambda secret: f"password=Secret({secret!r})",
    ],
)
@pytest.mark.parametrize("secret", ["Q@Z/1", 'Q "é" Z', "Q\\Z'+Q"])
def test_a_secret_is_hidden_in_each_spelling_however_it_was_written(source, secret):
    mask = Mask([("data", source(secret))])
    in_json, in_url = json.dumps(secret), quote(secret, safe="")
    for spelling in (secret, repr(secret), in_json, json.dumps(in_json), in_url, quote(in_url)):
        assert not {"Q", "Z"} & set(masked(f"not {spelling}!", mask)), spelling


@pytest.mark.parametrize(
    ("source", "repeat", "expected"),
    [
        ({"Cookie": f"lang=en; session={SECRET}"}, f"en {SECRET}", "en *"),
        (f"Cookie: lang=en; session={SECRET}", f"en {SECRET}", "en *"),
        ("passphrase=correct horse battery was refused", "correct horse battery!", "*!"),
        ("pin=4711 was refused", "4711: login was refused", "*: login was refused"),
        ("Could not refresh token: connection refused", "connection refused", "connection refused"),
        ("Could not refresh token: 503 Server Error", "503 Server Error", "503 Server Error"),
        ("No token: [Errno 111] refused", "[Errno 111] refused", "[Errno 111] refused"),
        ("https://a.example/token: connection lost", "connection lost", "connection lost"),
        ("Missing key: email", "send_email", "send_email"),
        ("cache key: customer-17", "customer customers customer-17", "customer customers *"),
        (f"Invalid token: {SECRET} (expired)", f"not {SECRET}", "not *"),
        ("password: swordfish", "not swordfish", "not *"),
        ("with password=swordfish", "not swordfish", "not *"),
        ("key=1 token=None, Bearer token missing", "1 None token", "1 None token"),
    ],
)
def test_what_is_learnt_from_a_value_that_has_several_parts(source, repeat, expected):
    assert masked(repeat, Mask([("data", source)])) == expected


def test_a_text_hides_what_it_repeats_itself():
    assert masked(f"{SECRET} is wrong in /a?otp={SECRET}") == "* is wrong in /a?otp=*"


@pytest.mark.parametrize(
    "arguments",
    [
        [("words", "pg_dump"), ("words", "--password"), ("words", SECRET)],
        [("name", "smtp_password"), ("value", SECRET)],
    ],
)
def test_one_argument_can_name_another(arguments):
    name, value = arguments[-1]
    assert Mask(arguments).value(value, name) == HIDDEN


AWKWARD = [
    '"', "\\", "token", "token=", "token: ", "token='a ", 'token=\\"', "token=[", "token=(a,\n",
    "--token ", "['token', ", "{'value': 'a ", "{'name': 'pin', 'value': ", "://a:b/", "://a:b@",
    "token=a{n}x ", "token=\"a{n}\\\\x\" ", "token:\n ", "<token>", "key=a ' ",
    '  File "a", line 1\n    token="{n}"\n', "-----BEGIN PRIVATE KEY", "token=b'a\n",
]  # fmt: skip


def awkward_text(piece, count):
    return "token: a\npin=" + "".join(piece.replace("{n}", f"{n:06}") for n in range(count))


def work_to_mask(text):
    """Counts the calls of functions, with those that search a text, which a loop cannot avoid."""
    calls = 0

    def count(*_):
        nonlocal calls
        calls += 1

    previous = sys.getprofile()
    sys.setprofile(count)
    try:
        Mask([("data", text)]).text(text)
    finally:
        sys.setprofile(previous)
    return calls


@pytest.mark.parametrize("piece", AWKWARD)
def test_the_work_is_in_proportion_to_the_text(piece):
    small, large = (work_to_mask(awkward_text(piece, count)) for count in (100, 400))
    assert large < 6 * small  # Quadratic work would make it 16.


def test_a_text_of_values_within_values_is_hidden_rather_than_read_again_and_again():
    assert masked("token=[" * 5 + "\n\nEnd").endswith("End")
    assert masked("token=[" * 2000 + "\n\nEnd") == "*"
