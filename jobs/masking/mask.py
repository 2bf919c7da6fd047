"""Replaces a job's secrets with dots, wherever the job repeats them."""

from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property
from typing import Any

from jobs.masking.arguments import name_arguments, name_meta
from jobs.masking.rules import is_secret_name
from jobs.masking.spellings import RepeatFinder
from jobs.masking.structures import (
    Leaves,
    indexes_after_secret_options,
    secret_indexes,
    secret_keys,
)
from jobs.masking.substrings import Span
from jobs.masking.texts import find_marked_secrets, marked_secrets_in, secrets_at

HIDDEN = "••••••"

NamedValues = Sequence[tuple[str, Any]]


class Mask:
    """Hides the secrets of one job.

    It learns them from the job's named arguments and its `meta`, and from whatever is passed to
    `knowing`. So it also hides them where they are repeated with no name. Given nothing to learn
    from, it hides what each value or text itself marks as a secret.
    """

    def __init__(self, arguments: NamedValues = ()) -> None:
        self._known = [_KnownSecrets([*arguments, *_named_by_other_arguments(arguments)])]
        self._knows_all = True

    @classmethod
    def for_job(cls, task_path: str, arguments_json: str, meta_json: str | None) -> "Mask":
        return cls([*name_arguments(task_path, arguments_json), *name_meta(meta_json)])

    def knowing(self, more: NamedValues, *, is_all: bool = True) -> "Mask":
        """A mask that also learns from these values, such as those of the job's steps.

        `is_all` is False if the job has further values, which were too large to be read.
        """
        if is_all and not more:
            return self
        mask = copy(self)
        mask._known = [*self._known, _KnownSecrets(more)]
        mask._knows_all = self._knows_all and is_all
        return mask

    def value(self, value: Any, name: str = "") -> Any:
        """A copy of a JSON value with its secrets hidden. `name` is its parameter or key."""
        if is_secret_name(name):
            return HIDDEN
        if isinstance(value, dict):
            keys = secret_keys(value)
            return {self.text(k): HIDDEN if k in keys else self.value(v) for k, v in value.items()}
        if isinstance(value, list):
            indexes = secret_indexes(value)
            return [HIDDEN if n in indexes else self.value(item) for n, item in enumerate(value)]
        if isinstance(value, str):
            return self.text(value)
        if type(value) in (int, float) and (0, len(str(value))) in self._repeats(str(value)):
            return HIDDEN
        return value

    def text(self, text: str) -> str:
        """`text` with its secrets hidden. Secrets that touch or overlap become one row of dots."""
        spans = find_marked_secrets(text)
        if spans:
            spans += RepeatFinder((), secrets_at(spans, text)).find(text)
        pieces: list[str] = []
        hidden_until = 0
        for start, end in sorted([*spans, *self._repeats(text)]):
            if start > hidden_until or not pieces:
                pieces += [text[hidden_until:start], HIDDEN]
            hidden_until = max(hidden_until, end)
        return "".join([*pieces, text[hidden_until:]])

    def message(self, text: str | None) -> str:
        """An error, a log or a progress message, which may repeat any of the job's secrets.

        So it is withheld, and the answer is empty, unless the mask has learnt all of them.
        """
        return self.text(text) if text and self._knows_all else ""

    def _repeats(self, text: str) -> Iterator[Span]:
        for known in self._known:
            if known.finder:
                yield from known.finder.find(text)


class NoMask(Mask):
    """Hides nothing. It stands in for a `Mask` when the reader may see secrets."""

    def knowing(self, more: NamedValues, *, is_all: bool = True) -> Mask:
        return self

    def value(self, value: Any, name: str = "") -> Any:
        return value

    def text(self, text: str) -> str:
        return text


class _KnownSecrets:
    """The secrets in some named values. They are looked for once, when a mask first needs them."""

    def __init__(self, values: NamedValues) -> None:
        self._values = values

    @cached_property
    def finder(self) -> RepeatFinder | None:
        leaves = Leaves(self._values)
        marked = marked_secrets_in(leaves.texts)
        return RepeatFinder(leaves.secrets, marked) if leaves.secrets or marked else None


def _named_by_other_arguments(arguments: NamedValues) -> NamedValues:
    """The secrets of calls such as `run("--password", "…")` and `set(name="pin", value="…")`."""
    by_name, values = dict(arguments), [value for _name, value in arguments]
    secrets = [by_name[key] for key in secret_keys(by_name) if not is_secret_name(key)]
    return [("secret", [*secrets, *(values[n] for n in indexes_after_secret_options(values))])]
