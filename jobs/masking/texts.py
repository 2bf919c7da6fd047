"""Finds the secrets that a text marks as such, by a name before them or by their look."""

import re
from bisect import bisect
from collections.abc import Iterable, Iterator

from jobs.masking.labels import Label, find_labels
from jobs.masking.rules import may_hold_secret
from jobs.masking.substrings import Span
from jobs.masking.value_ends import Syntax, end_of_value, is_in_a_sentence, line_before

# Most strings, such as ids and tokens, have nothing that could stand between a name and a value.
_has_separator = re.compile(r"[ \t:=>%,].", re.DOTALL).search

_URL_PASSWORD = re.compile(
    r"""
    :(?://|\\/\\/) [^\s/:\["]{0,200}+ :
    # It may hold "@", and a quote that ends no JSON string. Or "/", unless it begins like a port.
    ( (?:[^\s/"]|"(?![,:}\]])){1,2000} | (?!\d*+[/"'])[^\s@"]{1,200}+ ) (?=@)
    """,
    re.VERBOSE,
)
_PRIVATE_KEY = re.compile(r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?s:.*?)(?:KEY-----|\Z))")

# A frame of a traceback with its lines of source, and after the last one the exception's class.
_FRAME = re.compile(
    r"""
    ^(?P<margin>[ |]*+) File[ ]"[^"\n]*+",[ ]line[ ].*+\n
    (?P<source> (?:(?P=margin)[ ][ ].*+\n?)*+ )
    (?P<exception> [ |]*+ \w++\.[\w.<>]++:[ ] )?
    """,
    re.VERBOSE | re.MULTILINE,
)
_UNCLOSED_STRING = re.compile(r"""(?:[^"']|"(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+')*+(["'])""")
_LITERAL = re.compile(r"""[(\[{]*+(?:\d|b?(?:"[^"]|'[^']|"{3}|'{3}))""")

_SCHEME = re.compile(r"(?:bearer|basic|digest|token)[ ](?=\S)", re.IGNORECASE)
# After a colon, an ordinary word, a class's name or a status.
_PROSE = re.compile(
    r"""
    (?<=:[ ]) [(\[<]? (?: [A-Z]{0,6}+ [^\W\d_A-Z]{1,15}+ (?:[A-Z][a-z]{3,15}+){0,3} | \d{3} )
    (?: [.,:;]? (?:\s|$) | \( )
    """,
    re.VERBOSE,
)
_HOLDS_PAIRS = re.compile(r"[\w.-]{1,100}+=[^=\s]")

# A value may hold further names, whose values are read too, since they may end later. A text that
# would have to be read more often than this is hidden from there on.
_MOST_READINGS, _FREE_CHARACTERS = 4, 10_000


def find_marked_secrets(text: str) -> list[Span]:
    """Where `text` has the value of `password=…` and the like. The spans may overlap."""
    if not (_has_separator(text) and may_hold_secret(text)):
        return []
    # This is how a shell quotes a quote. It ends nothing.
    text = text.replace("""'"'"'""", "_" * 5)
    looks = (*_URL_PASSWORD.finditer(text), *_PRIVATE_KEY.finditer(text))
    return [*(match.span(1) for match in looks), *_labelled_values(text)]


def marked_secrets_in(texts: Iterable[str]) -> set[str]:
    """The same for many texts, and as the texts have written them."""
    texts = list(filter(_has_separator, texts))
    if not may_hold_secret(" ".join(texts)):
        return set()
    return {secret for text in texts for secret in secrets_at(find_marked_secrets(text), text)}


def secrets_at(spans: Iterable[Span], text: str) -> set[str]:
    """The values whose repeats are to be hidden too.

    The words of "Could not refresh token: connection refused" are not among them, since the rest of
    the job could not be read without them.
    """
    return {
        text[start:end]
        for start, end in spans
        if not (_PROSE.match(text, start) and is_in_a_sentence(line_before(text, start)))
    }


def _labelled_values(text: str) -> Iterator[Span]:
    if not (labels := sorted(find_labels(text), key=lambda label: label.end)):
        return
    frames = list(_FRAME.finditer(text))
    messages = {frame.end("exception") for frame in frames}
    # A position is in source code if an odd number of these come before it.
    source_edges = [edge for frame in frames for edge in frame.span("source")]
    allowance = _MOST_READINGS * len(text) + _FREE_CHARACTERS
    for label in labels:
        if label.end in messages:  # The name is that of a class, such as `InvalidToken`.
            continue
        is_source = bisect(source_edges, label.end - 1) % 2
        start, syntax = _start_of_value(text, label)
        limit = _limit_in_source(text, start) if is_source else len(text)
        end = end_of_value(text, start, limit, syntax)
        allowance -= end - start
        if allowance < 0:
            yield start, len(text)
            return
        if length := len(text[start:end].rstrip(" \t\r\n,")):
            yield start, start + length


def _start_of_value(text: str, label: Label) -> tuple[int, Syntax]:
    """A scheme such as "Bearer" is no secret. A value like a header's is read like one."""
    if label.syntax in (Syntax.HEADER, Syntax.ASSIGNMENT):
        if scheme := _SCHEME.match(text, label.end):
            return scheme.end(), Syntax.HEADER
        if _HOLDS_PAIRS.match(text, label.end):
            return label.end, Syntax.HEADER
    return label


def _limit_in_source(text: str, start: int) -> int:
    """In source code only a literal can be a secret. `token=token` and `{token}` are none."""
    before, rest = line_before(text, start), text[start : start + 1000].partition("\n")[0]
    if string := _UNCLOSED_STRING.match(before):  # The name stands inside it.
        return start if rest.startswith(("{", "%")) else start + len(rest.partition(string[1])[0])
    return start + len(rest) if _LITERAL.match(rest) else start
