"""Puts a job's masked values back where the user has left their dots.

What was typed is compared only with what the user was shown, and never with a hidden value.
Otherwise the form's answer would confirm a guess.
"""

from collections.abc import Iterator
from typing import Any

from django import forms
from django.utils.translation import gettext as _

from jobs.masking import HIDDEN
from jobs.store.payload import dumps

Path = tuple[int | str, ...]  # The indexes and keys that lead to a part of a value.


def has_dots(value: Any) -> bool:
    return isinstance(value, str | list | dict) and HIDDEN in dumps(value)


def restore(typed: Any, shown: Any, real: Any) -> Any:
    """Returns `typed`, with the real value in each part that is as it was shown.

    Dots anywhere else are refused. So a secret cannot be moved to a harmless name, and a URL's
    password cannot be given another host.
    """
    if _same(typed, shown):
        return real
    if not has_dots(typed) or (has_dots(shown) and _same(shown, real)):
        return typed
    keys = _common_keys(typed, shown, real)
    restored = {key: restore(typed[key], shown[key], real[key]) for key in keys}
    if isinstance(typed, dict):
        if not has_dots({key: item for key, item in typed.items() if key not in restored}):
            return typed | restored
    elif isinstance(typed, list) and not has_dots(typed[len(keys) :]):
        return [*restored.values(), *typed[len(keys) :]]
    message = _(
        "The dots stand for a hidden value, which is kept only in its own place, with the text "
        "around it unchanged. Put them back as they were, or type the whole value."
    )
    raise forms.ValidationError(message)


def untouched_parts(typed: Any, shown: Any, real: Any) -> Any:
    """Like `restore`, but with None in place of all that the user has changed or added."""
    if _same(typed, shown):
        return real
    keys = _common_keys(typed, shown, real)
    parts = {key: untouched_parts(typed[key], shown[key], real[key]) for key in keys}
    if isinstance(typed, list):
        return [parts.get(index) for index in range(len(typed))]
    return parts if isinstance(typed, dict) else None


def stays_hidden(typed: Any, shown: Any, real: Any, shown_next: Any) -> bool:
    """Whether `shown_next`, which is the new value once masked, still hides all that was kept."""
    return all(
        _part(shown_next, path) in (HIDDEN, _part(shown, path))
        for path in _kept_paths(typed, shown, real)
    )


def _kept_paths(typed: Any, shown: Any, real: Any) -> Iterator[Path]:
    if not has_dots(typed) or _same(shown, real):
        return
    if keys := _common_keys(typed, shown, real):
        for key in keys:
            yield from ((key, *path) for path in _kept_paths(typed[key], shown[key], real[key]))
    else:
        yield ()


def _part(value: Any, path: Path) -> Any:
    for key in path:
        if value == HIDDEN:  # All that is inside it is hidden too.
            break
        try:
            value = value[key]
        except (LookupError, TypeError):
            return None
    return value


def _common_keys(typed: Any, shown: Any, real: Any) -> list[Any]:
    """The keys or indexes at which the three values are sure to have the same item."""
    if isinstance(typed, dict) and isinstance(shown, dict):
        # A key may itself be masked, and such a dict can only be kept as a whole.
        return [key for key in typed if key in shown] if shown.keys() == real.keys() else []
    if isinstance(typed, list) and isinstance(shown, list) and not _has_shifted(typed, shown):
        return list(range(len(shown)))
    return []


def _has_shifted(typed: list[Any], shown: list[Any]) -> bool:
    """After an item has been removed or moved, an account could get its neighbour's password."""
    if len(typed) < len(shown):
        return True
    with_dots = {dumps(item) for item in shown if has_dots(item)}
    changed = (new for new, old in zip(typed, shown, strict=False) if not _same(new, old))
    return any(dumps(item) in with_dots for item in changed)


def _same(one: Any, other: Any) -> bool:
    """Unlike `==`, this tells 1 from 1.0 and from True."""
    return dumps(one) == dumps(other)
