import csv
import io
from email.headerregistry import Address

import pytest
from django.core.exceptions import ValidationError
from django.core.mail.message import sanitize_address
from hypothesis import given
from hypothesis import strategies as st

from eventail.mail.address_parser import MAX_CHARACTERS, parse_addresses
from eventail.mail.addresses import normalize, to_ascii

A, B = "a@example.com", "b@example.org"


def complaints(text):
    with pytest.raises(ValidationError) as caught:
        parse_addresses(text)
    return caught.value.messages


@pytest.mark.parametrize(
    "text",
    [
        f"{A} {B}",
        f"{A},{B},",
        f"\ufeff{A}\r\n\r\n{B}\r\n",
        f"{A};\u00a0{B}\u200b",
        f"\u202a{A}\u202c，b＠example.org",
        f"{A}, {B}.",
        f"{A}, A@EXAMPLE.com, {B}, <{A}>",
        f'"Desk, Front" <{A}>, Press Office <{B}>',
        f"Desk, Front <{A}>; Office, Press (Berlin) <{B}>",
        f"To: {A}\nCc: '{B}'",
        f'"{A}" <{A}>, {B}<mailto:{B}>',
        f"Desk @ Venue <{A}>, Press [mailto:{B}]",
        f"mailto:{A}?subject=Hello, Press ({B})",
        f"{A} (desk, mornings), Press Office {B}",
        f"Name\tE-mail\tRoom\nFront Desk\t{A}\t4\n\t\t\nPress\t{B}\t",
        f"Speakers 2027\n\nName;Email address\nFront Desk;{A}\nPress;{B}",
        f'"Desk, Front","{A}"\n"Press","{B}"',
        f'"{A}\n{B}"',
    ],
)
def test_addresses_are_read_however_they_were_pasted(text):
    assert parse_addresses(text) == [A, B]


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        ("not-an-email", "no @"),
        ("c.example.com", "no @"),
        ("c@", "not a domain"),
        ("c@example", "not a domain"),
        ("c@example..com", "not a domain"),
        ("@example.com", "before the @"),
        ("c@d@example.com", "before the @"),
        ("=?utf-8?q?c?=@example.com", "before the @"),
        ("front desk@example.com", "a space"),
        ("café@example.com", "accented"),
    ],
)
@pytest.mark.parametrize("layout", ["{bad}", "{bad}\n{A}", "{A}, {bad}", "{A}; {bad}; {B}"])
def test_a_bad_address_is_named_with_its_reason(layout, bad, reason):
    [message] = complaints(layout.format(A=A, B=B, bad=bad))
    assert f"“{bad}”" in message
    assert reason in message


def test_a_table_row_without_an_address_is_not_passed_over():
    assert "“Press”" in complaints(f"Name\tEmail\nDesk\t{A}\nPress\t")[0]


def test_an_accented_domain_has_one_spelling_and_keeps_its_letters():
    assert parse_addresses("a@Straße.example, a@xn--strae-oqa.example") == ["a@straße.example"]
    assert to_ascii("a@straße.example") == "a@xn--strae-oqa.example"


@pytest.mark.parametrize("character", ['"', "<", "(", "[", "@", "a.", '"@', ", a", "\ufdfa"])
def test_a_full_size_paste_of_nonsense_is_refused(character):
    assert complaints("x" + character * (MAX_CHARACTERS // len(character) - 1))


def test_a_paste_far_over_the_limit_is_refused_unread():
    assert complaints(f"{A}\n" * MAX_CHARACTERS) == ["That is more than 200,000 characters."]


addresses = st.builds(
    "{}@{}".format,
    st.from_regex(r"[a-z0-9]{1,6}([.+_'-][a-z0-9]{1,6})?", fullmatch=True),
    st.sampled_from(["example.com", "mail.example.org", "bücher.example"]),
)
names = st.text("abcÉéß王 ,;'\".-()", min_size=1, max_size=12).map("N{}".format)
people = st.lists(st.tuples(names, addresses), min_size=1, max_size=8)


def distinct(people):
    return list(dict.fromkeys(address for _, address in people))


@given(people, st.sampled_from([", ", "; ", ",\r\n ", "\n"]))
def test_any_list_from_a_mail_client_gives_its_addresses(people, separator):
    mailboxes = [str(Address(name, *address.split("@"))) for name, address in people]
    assert parse_addresses(separator.join(mailboxes)) == distinct(people)


@given(people, st.sampled_from(",;\t"), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
def test_any_table_from_a_spreadsheet_gives_its_addresses(people, delimiter, quoting):
    table = io.StringIO()
    rows = [("Name", "Email", "Note"), *((name, address, name) for name, address in people)]
    csv.writer(table, delimiter=delimiter, quoting=quoting).writerows(rows)
    assert parse_addresses(table.getvalue()) == distinct(people)


@given(st.lists(st.one_of(addresses, st.text(max_size=3), st.sampled_from('"<>(),;@\t\n \\:'))))
def test_any_text_is_refused_or_gives_addresses_that_reach_the_wire_unchanged(pieces):
    try:
        found = parse_addresses("".join(pieces))
    except ValidationError as error:
        assert all(message.isprintable() for message in error.messages)
        return
    assert len(set(found)) == len(found)
    for address in found:
        assert normalize(address) == address
        assert sanitize_address(to_ascii(address), "utf-8") == to_ascii(address)
