"""Finds the secrets in JSON values: under a key, in a pair, or after an option of a command."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

from jobs.masking.rules import (
    NAME_FIELDS,
    VALUE_FIELDS,
    is_long_option,
    is_secret_name,
    is_secret_option,
    may_hold_secret,
    names_a_secret,
)

_LEAF_TYPES = (str, int, float)  # True, False and None give nothing away.


def secret_keys(items: dict[str, Any]) -> set[str]:
    """The keys that hold a secret, by their own name or by the name that another key holds."""
    keys = set(filter(is_secret_name, items)) if may_hold_secret(" ".join(items)) else set()
    if _has_value_field(items) and _has_secret_name_field(items):
        keys.update(key for key in items if key.lower().endswith(VALUE_FIELDS))
    return keys


def _has_secret_name_field(items: dict[str, Any]) -> bool:
    return any(k.lower().endswith(NAME_FIELDS) and names_a_secret(v) for k, v in items.items())


def _has_value_field(keys: Iterable[str]) -> bool:
    lines = "\n".join([*keys, ""]).lower()
    return any(f"{field}\n" in lines for field in VALUE_FIELDS)


def secret_indexes(items: list[Any]) -> set[int]:
    """The places that hold a secret, if the list is a name with its value, or a command line."""
    if len(items) == 2 and names_a_secret(items[0]) and not is_secret_option(items[0]):
        return {1}
    return indexes_after_secret_options(items)


def indexes_after_secret_options(words: Iterable[Any]) -> set[int]:
    return {
        index
        for index, (option, word) in enumerate(pairwise(words), 1)
        if is_secret_option(option) and not is_long_option(word)
    }


class Leaves:
    """The strings and numbers inside some named values.

    A job may have thousands of steps that look alike. So values are taken apart many at a time,
    and the keys that their dicts share are judged once.
    """

    def __init__(self, named: Sequence[tuple[str, Any]]) -> None:
        self.secrets: set[str] = set()
        self.texts: set[str] = set()  # Each string and key, since it may mark a secret within it.
        secret = [value for name, value in named if is_secret_name(name)]
        values = [value for _name, value in named]
        while values:  # Each round goes one level deeper.
            self.texts.update([value for value in values if isinstance(value, str)])
            values = self._items_of(values, secret)
        opened: set[int] = set()
        while secret:
            self.secrets.update([str(value) for value in secret if type(value) in _LEAF_TYPES])
            # A secret inside another is among the items again. It is opened only once.
            containers = {id(value): value for value in secret if type(value) in (dict, list)}
            secret = self._items_of([containers[key] for key in containers.keys() - opened], [])
            opened.update(containers)

    def _items_of(self, values: list[Any], secret: list[Any]) -> list[Any]:
        """All items of the dicts and lists among `values`. Adds the secret ones to `secret`."""
        items: list[Any] = []
        dicts_by_keys = defaultdict(list)
        for value in values:
            if isinstance(value, dict):
                dicts_by_keys[tuple(value)].append(value)
                items += value.values()
            elif isinstance(value, list):
                items += value
                secret += [value[index] for index in secret_indexes(value)]
        for keys, dicts in dicts_by_keys.items():
            self.texts.update(keys)
            if _has_value_field(keys):
                secret += [each[key] for each in dicts for key in secret_keys(each)]
            else:
                secret += [each[key] for key in secret_keys(dicts[0]) for each in dicts]
        return items
