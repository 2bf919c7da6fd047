import json
from urllib.parse import quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobs.masking import HIDDEN, Mask
from jobs.masking.rules import is_secret_name
from jobs.models import Job
from jobs.store.payload import clean_text
from jobs.testing import run_jobs
from tests.jobs.admin import tasks
from tests.jobs.admin.conftest import BULK, LIST, OVERVIEW, listed, page_of
from tests.jobs.admin.rows import make_dependent, make_job, make_worker

SECRET = "hunter2-xyzzy"


@pytest.mark.parametrize(
    "name",
    ["password", "new_password1", "PASSWD", "key", "api_key", "apiKey", "X-Api-Key", "apikey",
     "keys", "accessToken", "client_secret", "Authorization", "db_pass", "key2"],
)  # fmt: skip
def test_these_names_are_secret(name):
    assert is_secret_name(name)


@pytest.mark.parametrize("name", ["user_id", "keyboard", "keywords", "author", "passenger", ""])
def test_these_names_are_not(name):
    assert not is_secret_name(name)


def test_values_are_masked_at_any_depth_and_where_others_repeat_them():
    value = {"user": 1, "auth": {"a": [SECRET]}, "rows": [{"pin": 1234, "url": f"/x/{SECRET}"}]}
    assert Mask([("order", value)]).value(value) == {
        "user": 1,
        "auth": HIDDEN,
        "rows": [{"pin": HIDDEN, "url": f"/x/{HIDDEN}"}],
    }


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("GET /a?api_key=abc&page=2", "GET /a?api_key=*&page=2"),
        ("{'password': 'a b', 'n': 1}", "{'password': *, 'n': 1}"),
        ("Authorization: Bearer abc.def", "Authorization: Bearer *"),
        ("postgres://app:p@ss@db/app", "postgres://app:*@db/app"),
        ("KeyError: 'name' if token == 1", "KeyError: 'name' if token == 1"),
        ("http://db:5432/a@b", "http://db:5432/a@b"),
    ],
)
def test_a_secret_that_no_argument_names_is_recognised_in_text(text, masked):
    assert Mask().text(text) == masked.replace("*", HIDDEN)


def test_a_secret_number_is_masked_where_it_is_repeated_as_a_number():
    assert Mask([("pin", 4711)]).value([4711, 47110, True]) == [HIDDEN, 47110, True]


def test_a_short_secret_is_masked_only_where_it_stands_alone():
    assert Mask([("key", 1)]).text("line 12: bad 1") == f"line 12: bad {HIDDEN}"


@given(
    st.text("ABC'\"\\/ \n&é\0", min_size=4, max_size=30).map(lambda text: f"Z{text}Z"),
    st.sampled_from([str, repr, json.dumps, quote_plus, str.encode, lambda s: [s, "\"'"]]),
)
def test_a_secret_is_masked_however_an_error_quotes_it(secret, spell):
    stored = clean_text(f"it was {spell(secret)}, alas", 500)
    for text in (stored, " ".join(stored.split())):
        masked = Mask([("token", secret)]).text(text)
        assert not set("ZABC") & set(masked)
        assert masked.startswith("it was ")


def test_a_long_secret_is_masked_on_both_sides_of_a_cut():
    secret = "".join(f"Z{n}" for n in range(1000))
    masked = Mask([("key", secret)]).text(clean_text(f"bad {secret} given", 500))
    assert "Z" not in masked
    assert masked.endswith(f"cut ...] {HIDDEN} given")


def test_one_of_thousands_of_tokens_is_masked():
    tokens = [f"device-{n:06}" for n in range(10_000)]
    mask = Mask([("tokens", [*tokens, "abc"])])
    assert mask.text(f"{tokens[77]} and abc expired") == f"{HIDDEN} and {HIDDEN} expired"
    assert mask.value([f"row {n}" for n in range(10_000)])[-1] == "row 9999"


def test_a_megabyte_that_repeats_itself_is_masked():
    assert Mask([("key", "x" * 500_000)]).text("x" * 500_000) == HIDDEN
    assert Mask([("key", "x" * 8 + "y" * 500_000)]).text("x" * 30_000) == HIDDEN


def test_every_page_masks_without_the_permission_and_shows_with_it(operator, trusted):
    failed = tasks.sign_in.enqueue("someone", SECRET)
    run_jobs(raise_errors=False)
    fields = {"args": [1, None, SECRET], "error_type": "E", "error_message": f"bad {SECRET}"}
    progress = json.dumps({"done": 1, "total": 2, "message": SECRET})
    jobs = [
        failed,
        make_job("running", worker=make_worker().id, progress=progress, **fields),
        make_job("completed", result=json.dumps({"echo": SECRET}), **fields),
        make_job("completed", result=json.dumps({"token": SECRET})),
        make_job("retryable", kwargs={"padding": "x" * 50_000}, traceback=SECRET, **fields),
        make_dependent(make_job(**fields)),
    ]
    for url in (OVERVIEW, LIST, *map(page_of, jobs)):
        assert SECRET not in operator.get(url).text, url
        assert HIDDEN in operator.get(url).text
        assert SECRET in trusted.get(url).text
    assert SECRET not in operator.post(BULK, {"action": "retry-all"}).text


@pytest.mark.parametrize("text", [SECRET, "hunt", f"password={SECRET}", "bad hunter"])
def test_a_search_does_not_confirm_a_guess_at_a_secret(operator, trusted, text):
    job = make_job("failed", args=[4711, SECRET], error_message=f"bad {SECRET}")
    assert listed(trusted.get(LIST, {"q": text})) == [job.id]
    assert listed(operator.get(LIST, {"q": text})) == []
    assert operator.post(f"{BULK}?q={text}", {"action": "retry-all"}).status_code == 302
    assert listed(operator.get(LIST, {"q": "4711"})) == [job.id]


def test_the_meta_is_shown_and_its_secrets_are_masked_wherever_they_stand(operator, trusted):
    meta = json.dumps({"tenant": "acme", "token": SECRET})
    job = make_job("failed", meta=meta, error_message=f"bad {SECRET}", traceback=SECRET)
    assert "acme" in operator.get(page_of(job)).text
    for url in (OVERVIEW, LIST, page_of(job)):
        assert SECRET not in operator.get(url).text
        assert SECRET in trusted.get(url).text
    assert listed(operator.get(LIST, {"q": SECRET})) == []


def test_a_failure_hooks_job_masks_the_secrets_of_the_job_that_failed(operator, trusted):
    failed = tasks.with_a_broken_hook.enqueue(f"{SECRET}\0\ud800")
    run_jobs(raise_errors=False)
    Job.objects.filter(id=failed.id).delete()
    hook = Job.objects.get()
    for url in (OVERVIEW, LIST, page_of(hook)):
        assert SECRET not in operator.get(url).text
        assert SECRET in trusted.get(url).text
