"""The forms in which a secret may be repeated: escaped, encoded, or only a part of it."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import filterfalse
from urllib.parse import quote, unquote, unquote_plus

from jobs.masking.rules import SECRET_WORDS
from jobs.masking.substrings import Span, SubstringFinder
from jobs.masking.value_ends import OPENING_QUOTE, end_of_quotation

_NEEDS_NO_ESCAPING = re.compile(r"[\w.-]*", re.ASCII)
_NEEDS_NO_BACKSLASH = re.compile(r"[ !#-&(-\[\]-~]*")
_ESCAPE = re.compile(r"%[0-9A-F]{2}|\\")
_BACKSLASH_ESCAPE = re.compile(r"(?:\\u[0-9a-f]{4})+|\\x[0-9a-f]{2}|\\.")
_MOST_LEVELS_OF_ESCAPES = 3

# What follows an Authorization header's scheme, and the value of each cookie that is not short.
_PART = re.compile(r"""^(?i:bearer|basic|token)[ ](.+)|="?([^\s;,&"]{8,})""")
_FIRST_WORD = re.compile(r"[^\s,;&]+")
_LEADING_WORD = re.compile(r"^([A-Za-z][a-z]{6,14}?)s?[\W_]")
_BARE_ITEM = re.compile(r"""[^\s,()\[\]{}]+""")

# A text such as `key=1` or `token: None` must not hide each 1 and None in the job.
_SHORTEST_FROM_A_TEXT = 4
_NO_SECRET = re.compile(rf"none|null|true|false|bearer|(?:{SECRET_WORDS})s?|[*•.]+", re.IGNORECASE)


class RepeatFinder:
    """Finds `secrets` in a text, and those in `marked`, which are values as a text wrote them."""

    def __init__(self, secrets: Iterable[str], marked: Iterable[str]) -> None:
        exact, self._open_ended = set(secrets), set[str]()
        self._words: set[str] = set()
        for written in marked:
            values = {each for value in set(_values_in(written)) for each in _decoded(value)}
            exact.update(filter(_is_telling, values), _parts(written))
            self._words.update(word for value in values for word in _LEADING_WORD.findall(value))
            if " " in written and not OPENING_QUOTE.match(written) and _is_telling(written):
                self._open_ended.add(written)  # It may be a passphrase, with a sentence after it.
        with_parts = [secret for secret in exact if " " in secret or "=" in secret.rstrip("=")]
        self._exact = exact.union(*map(_parts, with_parts))
        self._plain = self._finder(_plain_spellings)

    def find(self, text: str) -> Iterator[Span]:
        for finder in (self._plain, self._escaped) if _ESCAPE.search(text) else (self._plain,):
            for start, end in finder.find(text):
                # After "cache key: customer-17", the word "customers" is no secret cut short.
                found = text[start:end]
                if found in self._exact or found.removesuffix("s") not in self._words:
                    yield start, end

    @cached_property
    def _escaped(self) -> SubstringFinder:
        """Most texts have no escapes, and spelling thousands of secrets in every way is slow."""
        return self._finder(_escaped_spellings)

    def _finder(self, spell: Callable[[set[str]], set[str]]) -> SubstringFinder:
        return SubstringFinder(spell(self._exact), spell(self._open_ended))


def _is_telling(value: str) -> bool:
    return len(value) >= _SHORTEST_FROM_A_TEXT and not _NO_SECRET.fullmatch(value)


def _parts(secret: str) -> list[str]:
    return [credentials or cookie for credentials, cookie in _PART.findall(secret)]


def _values_in(written: str) -> Iterator[str]:
    """Each string of a quotation or a collection, without the keys.

    Other text may run on into a sentence, so only its first word counts, and items of one word.
    """
    is_collection = written[0] in "([{"
    if not is_collection and not OPENING_QUOTE.match(written):
        for word in _FIRST_WORD.findall(written)[:1]:
            yield from (word, word.rstrip(".:>"))
        items = (item.strip(" -\r") for item in re.split("[,\n]", written))
        yield from (item for item in (written, *items) if " " not in item)
        if not written.endswith(")"):  # A call such as `Secret('…')` has the secret inside.
            return
    position = 0
    while opening := OPENING_QUOTE.search(written, position):
        position = end_of_quotation(written, opening[1], opening.end(), len(written))
        if not written.startswith(":", position):
            yield written[opening.end() : position].removesuffix(opening[1])
    if is_collection and not position:
        yield from _BARE_ITEM.findall(written)


def _decoded(value: str) -> Iterator[str]:
    """The value as it is written, and what it stands for if it is encoded or escaped."""
    yield value
    if "%" in value or "+" in value:
        yield from (unquote(value), unquote_plus(value), unquote(unquote(value)))
    for _ in range(_MOST_LEVELS_OF_ESCAPES):
        if "\\" not in value:
            return
        value = _BACKSLASH_ESCAPE.sub(lambda escape: _unescape(escape[0]), value)
        yield value


@lru_cache(maxsize=256)
def _unescape(escape: str) -> str:
    with suppress(ValueError):
        return str(json.loads('"' + escape.replace("\\x", "\\u00") + '"'))
    return escape[1:]


def _plain_spellings(secrets: set[str]) -> set[str]:
    spaced = [secret for secret in secrets if " " in secret or not secret.isprintable()]
    lines = [line for secret in spaced for line in secret.splitlines()]
    in_forms = [secret.replace(" ", "+") for secret in spaced if secret.strip()]
    return set(filter(str.strip, secrets.union(in_forms, _as_stored([*spaced, *lines]))))


def _escaped_spellings(secrets: set[str]) -> set[str]:
    awkward = filterfalse(_NEEDS_NO_ESCAPING.fullmatch, secrets)
    return _as_stored([spelling for secret in awkward for spelling in _spellings(secret)])


def _as_stored(spellings: list[str]) -> set[str]:
    """A job's error message is stored as one line, with each run of whitespace made one space."""
    return set(filter(str.strip, [*spellings, *(" ".join(each.split()) for each in spellings)]))


def _spellings(secret: str) -> Iterator[str]:
    """The ways in which an error message is likely to escape a value."""
    encoded = secret.encode(errors="backslashreplace")
    # Inside a URL: in its path, in its query, and in a URL that is inside another.
    in_url = quote(encoded, safe="")
    yield from (in_url, in_url.replace("%2F", "/"), in_url.replace("%20", "+"))
    yield from (in_url.replace("%", "%25"), secret.replace("/", "\\/"))
    if _NEEDS_NO_BACKSLASH.fullmatch(secret):
        return
    # As the queue stores text, with NUL and lone surrogates escaped: whole, and line by line.
    stored = encoded.decode().replace("\0", "\\x00")
    yield from (stored, *stored.splitlines(), repr(encoded)[2:-1])
    for escaped in _escaped(secret):
        yield from (escaped, *_escaped(escaped))


def _escaped(text: str) -> set[str]:
    """As Python and JSON write it. Adding a double quote makes `repr` escape the single ones."""
    in_json = (json.dumps(text, ensure_ascii=in_ascii)[1:-1] for in_ascii in (True, False))
    return {repr(text)[1:-1], repr(text + '"')[1:-2], *in_json}
