"""What counts as a secret: a value with a telling name, or text that has the look of one."""

import re
from collections.abc import Iterator
from functools import lru_cache

from jobs.masking.substrings import Span

# These words make a name secret wherever they stand in it, even inside a longer word.
_SECRET_WORDS = "password|passwd|passphrase|secret|token|credential|authorization|cookie|signature"

# Shorter words also occur in harmless names, such as "keyboard" and "author". So "key" must end a
# word, and the others must be whole words.
_SHORT_WORDS = "pass|pwd|auth|dsn|otp|jwt|pin"
_SECRET_NAME = re.compile(rf"{_SECRET_WORDS}|keys?\b|\b(?:{_SHORT_WORDS})\b")
_ALL_WORDS = f"{_SECRET_WORDS}|key|{_SHORT_WORDS}".split("|")

# Separates the words of snake_case, camelCase, Header-Case and numbered names.
_WORD_BREAK = re.compile(r"[\W_\d]+|(?<=[a-z])(?=[A-Z])")

_SECRET_IN_TEXT = re.compile(
    rf"""
    (?P<label>
        # A secret's name before "=" or ":", but not before "==". A scheme may follow.
        (?:{_SECRET_WORDS}|key|pwd)s? ["']? [ ]? [=:](?!=) [ ]? (?:(?:bearer|basic|token)[ ])?
      | \bbearer[ ]
    )
    # The value: quoted, though the closing quote may have been cut off, or up to a separator.
    (?: b?"[^"\n]*"? | b?'[^'\n]*'? | [^\s&,;)}}"']+ )

    # Or the password in a URL. The bounds keep the time linear in the length of the text.
    | (?P<url_user> ://[^\s/:@]{{0,200}}: ) [^\s/]{{1,200}} (?=@)
    """,
    re.IGNORECASE | re.VERBOSE,
)


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    """Whether a parameter or a dict's key of this name holds a secret."""
    return bool(_SECRET_NAME.search(_WORD_BREAK.sub(" ", name).lower()))


def may_hold_secret_name(text: str) -> bool:
    """False if no name in `text` can be a secret's. Asking is far quicker than parsing the text."""
    return any(map(text.lower().__contains__, _ALL_WORDS))


def find_labelled_secrets(text: str) -> Iterator[Span]:
    """Where `text` has the value of `password=…`, `Bearer …` and the like, or a URL's password."""
    for match in _SECRET_IN_TEXT.finditer(text):
        yield match.end("label" if match["label"] else "url_user"), match.end()
