"""Finds the email addresses in text that was typed, or pasted from a mail client or spreadsheet.

The parser ignores a name only where it cannot be a mistyped address: beside an address in brackets,
and in the other columns of a table. It reports any other text as a bad address, and never guesses.
"""

import re
from collections import Counter
from collections.abc import Iterator

from django.core.exceptions import ValidationError

from eventail.mail.addresses import clean_unicode, normalize

MAX_CHARACTERS = 200_000

CELL = re.compile(r'(?:"[^"]*"|<[^<>]*>|\([^()]*\)|[^,;\t])+')
QUOTED = re.compile(r'"((?:[^"]|"")*)"')
ESCAPED = re.compile(r'\\[\\"]')
IN_ANGLE_BRACKETS = re.compile(r"<([^<>]*)>")
IN_PARENTHESES = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
HEADER_PREFIX = re.compile(r"^\s*(?:to|cc|bcc|from):", re.IGNORECASE)
MAILTO = re.compile(r"^mailto:([^?]*).*", re.IGNORECASE)
EMAIL_HEADING = re.compile(r"(?:\w+ )?(?:e-?)?mails?(?:[ _-]?add?ress(?:e|es)?)?:?", re.IGNORECASE)
ADDRESS_WITHOUT_AT = re.compile(r"[\w.+-]+\.[a-z]{2,}")


def parse_addresses(text: str) -> list[str]:
    """Return each address once, in order, or raise an error that names every bad one."""
    # The length is checked again after cleaning, which can expand one character into many.
    if len(text) > MAX_CHARACTERS or len(text := clean_unicode(text)) > MAX_CHARACTERS:
        raise ValidationError(f"That is more than {MAX_CHARACTERS:,} characters.")
    addresses, errors = [], []
    for candidate in dict.fromkeys(_candidates(text)):
        try:
            addresses.append(normalize(_strip_wrapping(candidate)))
        except ValidationError as error:
            errors.append(error)
    if errors:
        raise ValidationError(errors)
    return list(dict.fromkeys(addresses))


def _candidates(text: str) -> Iterator[str]:
    """Yield each piece of the text that ought to be an address, whether or not it is valid."""
    # An escaped quote or backslash would confuse the patterns for quoted text. Its replacement does
    # no harm in a name, and makes an address invalid.
    text = ESCAPED.sub("\ufffd", text)
    lines = [HEADER_PREFIX.sub("", line) for line in text.splitlines()]
    rows = [(line, cells) for line in lines if (cells := _split_cells(line))]
    rows_by_width = Counter(len(cells) for _, cells in rows)
    heading_rows = _count_heading_rows([cells for _, cells in rows])
    for line, cells in rows[heading_rows:]:
        cells_with_at = sum("@" in cell for cell in cells)
        looks_like_table_row = cells_with_at == 1 and rows_by_width[len(cells)] > 1
        if cells_with_at:
            in_table = bool(heading_rows) or "\t" in line or looks_like_table_row
            yield from _candidates_in_row(cells, in_table=in_table)
        else:
            yield " ".join(line.split())


def _split_cells(line: str) -> list[str]:
    """Split a line at the commas, semicolons and tabs that are outside quotes and brackets."""
    return [cell for found in CELL.findall(line) if (cell := found.strip()).strip('"')]


def _count_heading_rows(rows: list[list[str]]) -> int:
    """Count the rows above a table's data: any titles, and the row with an "Email" heading."""
    for number, cells in enumerate(rows, start=1):
        if any("@" in cell for cell in cells):
            break
        if any(EMAIL_HEADING.fullmatch(cell.strip('"')) for cell in cells):
            return number
    return 0


def _candidates_in_row(cells: list[str], *, in_table: bool) -> Iterator[str]:
    """Yield a row's candidates. In a table, cells that do not look like addresses are skipped."""
    for cell, following in zip(cells, [*cells[1:], ""], strict=True):
        if "@" in cell or IN_ANGLE_BRACKETS.search(cell):
            yield from _candidates_in_cell(cell)
            continue
        # Outlook writes `Surname, Name <address>` without quotes, so the surname gets its own cell.
        is_surname = following.find("<") > 0
        if ADDRESS_WITHOUT_AT.fullmatch(cell) or not (in_table or is_surname):
            yield cell


def _candidates_in_cell(cell: str) -> Iterator[str]:
    """Yield the candidates in one cell, without the display name that goes with them."""
    if quoted := QUOTED.fullmatch(cell):
        yield from _candidates_in_row(_split_cells(quoted[1].replace('""', '"')), in_table=False)
        return
    bracketed = IN_ANGLE_BRACKETS.findall(cell) or [
        text for text in IN_PARENTHESES.findall(cell) if "@" in text
    ]
    if bracketed:
        outside = IN_PARENTHESES.sub(" ", QUOTED.sub(" ", IN_ANGLE_BRACKETS.sub(" ", cell)))
        yield from (word for word in outside.split() if "." in word.partition("@")[2])
        yield from bracketed
        return
    words = IN_PARENTHESES.sub(" ", cell).split()
    other_words = [word for word in words if "@" not in word]
    # Two or more capitalized words are taken for a name. A single word is more likely half of a
    # mistyped address, as in "first last@example.com".
    is_full_name = len(other_words) > 1 and all(word[0].isupper() for word in other_words)
    if words and (not other_words or is_full_name):
        yield from (word for word in words if "@" in word)
    else:
        yield cell


def _strip_wrapping(candidate: str) -> str:
    """Remove quotes, a final full stop and "mailto:" from around an address."""
    return MAILTO.sub(r"\1", candidate.strip().rstrip(".").strip("\"'“”\u2018\u2019"))
