"""Finds the secrets in JSON values: under a key, in a pair, or after an option of a command."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

from jobs.masking.rules import (
    NAME_FIELDS,
    VALUE_FIELDS,
    is_long_option,
    is_secret_name,
    is_secret_option,
    names_a_secret,
)


def secret_keys(items: dict[str, Any]) -> set[str]:
    """The keys that hold a secret, by their own name or by the name that another key holds."""
    keys = set(filter(is_secret_name, items))
    values = [key for key in items if key.lower().endswith(VALUE_FIELDS)]
    if values and any(
        key.lower().endswith(NAME_FIELDS) and names_a_secret(item) for key, item in items.items()
    ):
        keys.update(values)
    return keys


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


def sort_leaves(value: Any, is_secret: bool, secrets: set[str], texts: set[str]) -> None:
    """Adds the strings and numbers that are secret to `secrets`, and all strings to `texts`."""
    if isinstance(value, str):
        texts.add(value)
        if is_secret:
            secrets.add(value)
    elif isinstance(value, dict):
        texts.update(value)
        keys = secret_keys(value)
        for key, item in value.items():
            sort_leaves(item, is_secret or key in keys, secrets, texts)
    elif isinstance(value, list):
        indexes = secret_indexes(value)
        for index, item in enumerate(value):
            sort_leaves(item, is_secret or index in indexes, secrets, texts)
    elif is_secret and type(value) in (int, float):
        secrets.add(str(value))
