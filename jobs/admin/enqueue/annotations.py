"""What a parameter's annotation says about the JSON values that it takes.

An annotation that cannot be read, or that names no type of JSON's, allows every value.
"""

import inspect
import typing
from collections import abc
from enum import Enum
from types import NoneType, SimpleNamespace, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints, is_typeddict

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from jobs.store.payload import dumps

_LISTS = (list, tuple, set, frozenset, abc.Sequence, abc.MutableSequence, abc.Collection)
_DICTS = (dict, abc.Mapping, abc.MutableMapping)

_TYPE_NAMES = {
    str: gettext_lazy("text in double quotes"),
    int: gettext_lazy("a whole number"),
    float: gettext_lazy("a number"),
    bool: gettext_lazy("true or false"),
    list: gettext_lazy("a list in [ ]"),
    dict: gettext_lazy("an object in { }"),
    NoneType: "null",
}


def evaluate(annotation: Any, function: abc.Callable[..., Any]) -> Any:
    """Evaluates the strings in one annotation, so that a bad one spoils none of the others."""
    if annotation is inspect.Parameter.empty:
        return Any
    holder = SimpleNamespace(__annotations__={"value": annotation})
    module_names = getattr(inspect.unwrap(function), "__globals__", {})
    stand_ins: dict[str, Any] = {}
    while True:
        try:
            return get_type_hints(holder, module_names, stand_ins)["value"]
        except NameError as error:
            if not error.name or error.name in stand_ins:
                return Any
            # The name is imported only under TYPE_CHECKING, as `Sequence` often is.
            stand_ins[error.name] = getattr(typing, error.name, Any)
        except Exception:
            return Any


def alternatives(hint: Any) -> list[Any]:
    """The members of a union, or else the one type, with aliases and `NewType` looked through."""
    if get_origin(hint) in (Union, UnionType):
        return [each for member in get_args(hint) for each in alternatives(member)]
    if isinstance(hint, typing.NewType):
        return alternatives(hint.__supertype__)
    if type(hint).__name__ == "TypeAliasType":  # The class is new in Python 3.12.
        try:
            return alternatives(hint.__value__)
        except NameError:
            return [Any]
    return [NoneType if hint is None else hint]


def choices_of(hint: Any) -> list[Any] | None:
    """The values of a `Literal`, an enum or `bool`, as a job stores them. Otherwise None."""
    members: abc.Iterable[Any]
    if get_origin(hint) is Literal:
        members = get_args(hint)
    elif isinstance(hint, type) and not get_origin(hint) and issubclass(hint, Enum):
        members = hint
    elif hint is bool:
        members = True, False
    else:
        return None
    values = [each.value if isinstance(each, Enum) else each for each in members]
    return values if values and all(isinstance(v, str | int | None) for v in values) else None


def describe(hint: Any) -> str:
    """Such as "a whole number or null"."""
    names: list[str] = []
    for each in alternatives(hint):
        if choices := choices_of(each):
            names += map(dumps, choices)
        elif json_type := _json_type(each):
            names.append(str(_TYPE_NAMES[json_type]))
        else:
            return _("any value, with text in double quotes")
    return f" {_('or')} ".join(dict.fromkeys(names))


def find_misfit(value: Any, hint: Any, place: str, unchecked: str | None) -> str | None:
    """A sentence about the first part of `value` that does not fit. `unchecked` fits anywhere."""
    if unchecked is not None and value == unchecked:
        return None
    misfit = None
    for each in alternatives(hint):
        if _has_type(value, each):
            parts = _parts(value, each)
            misfits = (find_misfit(v, h, f"{place}[{dumps(k)}]", unchecked) for k, v, h in parts)
            if not (misfit := next(filter(None, misfits), None)):
                return None
    return misfit or _("%(place)s must be %(type)s.") % {"place": place, "type": describe(hint)}


def _json_type(hint: Any) -> type | None:
    origin = get_origin(hint) or hint
    if origin in _LISTS:
        return list
    if origin in _DICTS or is_typeddict(hint):
        return dict
    return origin if origin in (str, int, float, bool, NoneType) else None


def _has_type(value: Any, hint: Any) -> bool:
    """Types are compared exactly, because Python takes True for 1."""
    if choices := choices_of(hint):
        return any(type(value) is type(choice) and value == choice for choice in choices)
    wanted = _json_type(hint)
    return wanted in (None, type(value)) or (wanted is float and type(value) is int)


def _parts(value: Any, hint: Any) -> list[tuple[int | str, Any, Any]]:
    """The index or key of each item of a list or a dict, with its value and its annotation."""
    json_type, inner = _json_type(hint), get_args(hint)
    if json_type is dict and inner:
        return [(key, item, inner[-1]) for key, item in value.items()]
    if json_type is list and inner:
        if get_origin(hint) is not tuple or ... in inner:
            inner = inner[:1] * len(value)
        return list(zip(range(len(value)), value, inner, strict=False))
    return []
