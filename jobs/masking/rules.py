"""Which names are a secret's. Every form in which a name can stand asks `is_secret_name`."""

import re
from functools import lru_cache
from typing import Any

# These words make a name secret wherever they stand in it, even inside a longer word.
_LONG_WORDS = "password|passwd|passphrase|secret|token|credential|authorization|cookie|signature"

# Shorter words also occur in harmless names, such as "keyboard" and "author". So some must end a
# word, and the others must be whole words.
_ENDINGS, _SHORT_WORDS = "key|pwd", "pass|auth|dsn|otp|jwt|pin"
_SECRET_NAME = re.compile(rf"{_LONG_WORDS}|(?:{_ENDINGS})s?\b|\b(?:{_SHORT_WORDS})\b")

# Each secret's name contains one of these, so text without any needs no closer look. The "@" is
# what a URL's password ends with.
SECRET_WORDS = f"{_LONG_WORDS}|{_ENDINGS}|{_SHORT_WORDS}"
_SIGNS_OF_A_SECRET = (*SECRET_WORDS.split("|"), "bearer", "@")

# Separates the words of snake_case, camelCase, Header-Case and numbered names.
_WORD_BREAK = re.compile(r"[\W_\d]+|(?<=[a-z])(?=[A-Z])")

# In an object such as {"name": "password", "value": "…"}, the two keys end with these.
NAME_FIELDS, VALUE_FIELDS = ("name", "key", "header", "field"), ("value", "values", "val")

# The quotes are for Sentry, which has each string of a local variable as its `repr`.
_NAME = re.compile(r"""(?:b?["'])?[\w.:\[\]-]{1,100}+(?: [\w.-]{1,100}+){0,2}["']?""")
_OPTION = re.compile(r"""(?:b?["'])?(--?)\w[\w.-]{0,100}+["']?""")


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    """Whether a parameter, a key, a header or an option of this name holds a secret."""
    return may_hold_secret(name) and bool(_SECRET_NAME.search(_WORD_BREAK.sub(" ", name).lower()))


def may_hold_secret(text: str) -> bool:
    """False if nothing in `text` can mark a secret. Asking is far quicker than parsing the text."""
    return any(map(text.lower().__contains__, _SIGNS_OF_A_SECRET))


def names_a_secret(value: Any) -> bool:
    """Whether a value is a secret's name, and not a sentence or an address that mentions one."""
    return isinstance(value, str) and bool(_NAME.fullmatch(value)) and is_secret_name(value)


def is_secret_option(value: Any) -> bool:
    """Whether this word of a command line, such as "--password", comes before a secret."""
    return isinstance(value, str) and bool(_OPTION.fullmatch(value)) and is_secret_name(value)


def is_long_option(value: Any) -> bool:
    """Such a word is not taken for the value of the one before it, as in "--no-password --all"."""
    option = isinstance(value, str) and _OPTION.match(value)
    return bool(option and option[1] == "--")
