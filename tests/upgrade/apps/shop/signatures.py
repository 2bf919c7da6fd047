"""Signatures as JSON, and whether a new one takes every call that an old one took."""

import inspect

POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
BY_KEYWORD = ("POSITIONAL_OR_KEYWORD", "KEYWORD_ONLY")
VARIADIC = ("VAR_POSITIONAL", "VAR_KEYWORD")


def parameters_of(value):
    """None for what cannot be called. A parameter's default is None where there is none."""
    try:
        parameters = inspect.signature(value).parameters.values()
    except (TypeError, ValueError):
        return None
    return [
        {
            "name": parameter.name,
            "kind": parameter.kind.name,
            "default": None if parameter.default is parameter.empty else repr(parameter.default),
        }
        for parameter in parameters
    ]


def incompatibilities(old, new):
    """A phrase for each way in which a call that fits `old` may fail, or differ, with `new`."""
    if old is None:
        return []
    if new is None:
        return ["can no longer be called"]
    faults, kept = [], []
    for position, parameter in enumerate(old):
        name = parameter["name"]
        if (successor := _successor(parameter, position, new)) is None:
            faults.append(f"no longer takes {name} in the same way")
        elif parameter["default"] not in (None, successor["default"]):
            faults.append(f"has lost or changed the default of {name}")
        kept.append(successor)
    added = [each for each in new if each not in kept and each["kind"] not in VARIADIC]
    faults += [f"now requires {each['name']}" for each in added if each["default"] is None]
    if any(parameter["kind"] == "VAR_POSITIONAL" for parameter in old):
        positional = [each["name"] for each in added if each["kind"] in POSITIONAL]
        faults += [f"now takes its first further argument for {name}" for name in positional]
    return faults


def _successor(parameter, position, new):
    """The new parameter that receives an argument for the old one, however it is passed."""
    kind = parameter["kind"]
    for index, candidate in enumerate(new):
        same_place = candidate["kind"] in POSITIONAL and index == position
        same_name = candidate["kind"] in BY_KEYWORD and candidate["name"] == parameter["name"]
        if kind in VARIADIC:
            fits = candidate["kind"] == kind
        else:
            fits = (same_place or kind not in POSITIONAL) and (same_name or kind not in BY_KEYWORD)
        if fits:
            return candidate
    return None
