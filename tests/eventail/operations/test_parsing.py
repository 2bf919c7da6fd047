import os
from contextlib import suppress
from datetime import timedelta
from unittest import mock

import pytest
from django.core.exceptions import ImproperlyConfigured
from hypothesis import assume, given
from hypothesis import strategies as st

from eventail.envfile import read_env_file
from eventail.settings import env

printable = st.characters(codec="utf-8", exclude_categories=["Cc"])


def parse(reader, value, *args):
    with mock.patch.dict(os.environ, {"NAME": value}):
        return reader("NAME", *args)


@given(st.lists(st.integers(0, 999), min_size=5, max_size=5).filter(any), st.booleans())
def test_a_duration_is_the_sum_of_its_parts(amounts, lower):
    weeks, days, *clock = (f"{n}{u}" if n else "" for n, u in zip(amounts, "WDHMS", strict=True))
    text = f"P{weeks}{days}T{''.join(clock)}".removesuffix("T")
    units = ["weeks", "days", "hours", "minutes", "seconds"]
    expected = timedelta(**dict(zip(units, amounts, strict=True)))
    assert parse(env.duration, text.lower() if lower else text, "PT1H") == expected


@given(st.from_regex(r"-?P?([0-9]{1,14}[.,]?[0-9]?T?[YMWDHS]?){0,3}", fullmatch=True))
def test_whatever_looks_like_a_duration_is_positive_or_refused(text):
    with suppress(ImproperlyConfigured):
        assert timedelta(0) < parse(env.duration, text, "PT1H") <= env.MAX_DURATION
        assert "Y" not in text and "-" not in text


@given(st.text(printable) | st.text(printable).map("https://".__add__))
def test_no_value_ends_in_anything_but_a_named_refusal(text):
    for reader, *args in [
        (env.boolean,),
        (env.integer, 1),
        (env.seconds, 1),
        (env.duration, "PT1H"),
        (env.rate,),
        (env.url, "https://example.com"),
    ]:
        try:
            parse(reader, text, *args)
        except ImproperlyConfigured as error:
            assert str(error).startswith("NAME is ")


@given(st.integers(1, 10**6), st.sampled_from("smhdSMHD"), st.sampled_from(["/", " / "]))
def test_a_rate_is_handed_on_in_its_one_spelling(count, unit, slash):
    assert parse(env.rate, f" {count}{slash}{unit}") == f"{count}/{unit.lower()}"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("env") / ".env"

    def read(text, encoding="utf-8"):
        path.write_bytes(text.encode(encoding))
        return read_env_file(path)

    return read


@given(
    value=st.text(printable),
    quote=st.sampled_from(["", "'", '"']),
    line=st.sampled_from(["NAME={}", "export NAME={}", "  NAME = {} ", "NAME={} # why"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
)
def test_an_env_file_reads_the_same_however_it_was_saved(
    read, value, quote, line, newline, encoding
):
    assume(value and not set(value) & set("'\"\\$\u2018\u2019\u201c\u201d"))
    assume(quote or (value == value.strip() and "#" not in value))
    text = newline.join([line.format(quote + value + quote), "", "# a note", "OTHER=True"])
    assert read(text, encoding) == {"NAME": value, "OTHER": "True"}


def test_dollars_and_hashes_in_a_password_stay(read):
    assert read("A=$ecret#1\nB='${x} #y'\nC=") == {"A": "$ecret#1", "B": "${x} #y", "C": ""}


@pytest.mark.parametrize(
    "line",
    [
        "PASSWORD hunter2",
        "PASSWORD: hunter2",
        "hunter2",
        'PASSWORD="hunter2',
        "PASSWORD=\u201chunter2\u201d",
        "PASSWORD=${hunter2}",
        "PASSWORD=$OTHER",
    ],
)
def test_a_line_that_would_be_misread_is_named_but_not_shown(read, line):
    with pytest.raises(ImproperlyConfigured, match=r"\.env, line 3: ") as caught:
        read(f"PORT=3000\n\n{line}\n")
    assert "hunter2" not in str(caught.value)


def test_a_file_in_another_encoding_says_how_to_save_it(read):
    with pytest.raises(ImproperlyConfigured, match="Save it as UTF-8"):
        read("PORT=3000", "utf-16")
