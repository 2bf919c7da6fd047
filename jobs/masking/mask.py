"""Replaces a job's secrets with dots, wherever the job repeats them."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any
from urllib.parse import quote, quote_plus

from jobs.masking.arguments import leaf_values, name_arguments, name_meta
from jobs.masking.rules import find_labelled_secrets, is_secret_name
from jobs.masking.substrings import SubstringFinder

HIDDEN = "••••••"

_NEEDS_NO_ESCAPING = re.compile(r"[\w.-]*", re.ASCII)


class Mask:
    """Hides the secrets of one job.

    It learns their values from the job's named arguments and its `meta`, so it also hides them
    where an error or a result repeats them with no name. Given none, it goes by names and labels.
    """

    def __init__(self, arguments: Sequence[tuple[str, Any]] = ()) -> None:
        self._arguments = arguments

    @classmethod
    def for_job(cls, task_path: str, arguments_json: str, meta_json: str | None) -> "Mask":
        return cls([*name_arguments(task_path, arguments_json), *name_meta(meta_json)])

    def knowing(self, more: Sequence[tuple[str, Any]]) -> "Mask":
        """A mask that also learns from these named values, such as those of the job's steps."""
        return type(self)([*self._arguments, *more]) if more else self

    def value(self, value: Any, name: str = "") -> Any:
        """A copy of a JSON value with its secrets hidden. `name` is its parameter or key."""
        if is_secret_name(name):
            return HIDDEN
        if isinstance(value, dict):
            return {self.text(key): self.value(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [self.value(item) for item in value]
        if isinstance(value, str):
            return self.text(value)
        if type(value) in (int, float) and self._is_wholly_secret(str(value)):
            return HIDDEN
        return value

    def text(self, text: str) -> str:
        """`text` with its secrets hidden. Secrets that touch or overlap become one row of dots."""
        spans = sorted([*find_labelled_secrets(text), *self._known_secrets.find(text)])
        pieces: list[str] = []
        hidden_until = 0
        for start, end in spans:
            if start > hidden_until or not pieces:
                pieces += [text[hidden_until:start], HIDDEN]
            hidden_until = max(hidden_until, end)
        return "".join([*pieces, text[hidden_until:]])

    def _is_wholly_secret(self, text: str) -> bool:
        return (0, len(text)) in self._known_secrets.find(text)

    @cached_property
    def _known_secrets(self) -> SubstringFinder:
        """Finds each value that the arguments hold under a secret name, however it is spelled."""
        secrets = {
            str(leaf)
            for name, value in self._arguments
            for names, leaf in leaf_values(value, (name,))
            if leaf is not None and not isinstance(leaf, bool) and any(map(is_secret_name, names))
        }
        spellings = {spelling for secret in secrets for spelling in _spellings(secret)}
        # A job's error message is stored as one line, with each run of whitespace made one space.
        spellings |= {" ".join(spelling.split()) for spelling in spellings}
        return SubstringFinder({spelling for spelling in spellings if spelling.strip()})


class NoMask(Mask):
    """Hides nothing. It stands in for a `Mask` when the reader may see secrets."""

    def value(self, value: Any, name: str = "") -> Any:
        return value

    def text(self, text: str) -> str:
        return text


def _spellings(secret: str) -> Iterator[str]:
    """The ways in which an error message is likely to spell a value."""
    yield secret
    if _NEEDS_NO_ESCAPING.fullmatch(secret):
        return
    encoded = secret.encode(errors="backslashreplace")
    # As the queue stores text, with NUL and lone surrogates escaped: whole, and line by line.
    stored = encoded.decode().replace("\0", "\\x00")
    yield from (stored, *stored.splitlines())
    # As Python prints it. Adding a double quote makes `repr` escape the single ones.
    yield from (repr(secret)[1:-1], repr(secret + '"')[1:-2], repr(encoded)[2:-1])
    # Inside JSON, and inside a URL.
    yield from (json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1])
    yield from (quote(encoded), quote(encoded, safe=""), quote_plus(encoded))
    # An Authorization header's value without its scheme.
    if secret.lower().startswith(("bearer ", "basic ", "token ")):
        yield secret.partition(" ")[2]
