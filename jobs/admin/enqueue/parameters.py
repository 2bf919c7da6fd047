"""A task's parameters, and the way from a value for each to a call's arguments and back."""

from inspect import Parameter
from typing import Any, NamedTuple

from django import forms
from django.utils.translation import gettext as _

from jobs.admin.enqueue.annotations import evaluate
from jobs.definition.signatures import read_signature
from jobs.definition.tasks_api import Task
from jobs.exceptions import UnstorableValue
from jobs.store.payload import decode, encode_result

# By the names of the parameters. That of `*args` has a list, and that of `**kwargs` a dict.
Values = dict[str, Any]

NO_VALUE: Any = Parameter.empty


class Call(NamedTuple):
    """A job's arguments, in the form in which it stores them."""

    args: list[Any]
    kwargs: dict[str, Any]


class Parameters:
    """The parameters for which a job of one task stores arguments."""

    def __init__(self, task: Task[..., Any]) -> None:
        self._function = task.func
        self.all = list(read_signature(task.func).parameters.values())
        if task.takes_context and self.all[0].kind is not Parameter.VAR_POSITIONAL:
            del self.all[0]  # The worker passes it.
        self._positional = self._of_kind(Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
        self._keywords = {
            each.name
            for each in self._of_kind(Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
        }
        self.more_args = next((p.name for p in self._of_kind(Parameter.VAR_POSITIONAL)), "")
        self.more_kwargs = next((p.name for p in self._of_kind(Parameter.VAR_KEYWORD)), "")

    def _of_kind(self, *kinds: object) -> list[Parameter]:
        return [each for each in self.all if each.kind in kinds]

    def hint(self, parameter: Parameter) -> Any:
        """The type of the parameter's entry in `Values`."""
        hint = evaluate(parameter.annotation, self._function)
        if parameter.name == self.more_args:
            return list[hint]  # type: ignore[valid-type]
        return dict[str, hint] if parameter.name == self.more_kwargs else hint  # type: ignore[valid-type]

    def split(self, call: Call) -> tuple[Values, list[str]]:
        """Also returns the names, or the positions, of the arguments that no parameter takes."""
        values = {p.name: value for p, value in zip(self._positional, call.args, strict=False)}
        left_over: list[str] = []
        if more := call.args[len(values) :]:
            if self.more_args:
                values[self.more_args] = more
            else:
                left_over += (str(index + 1) for index in range(len(values), len(call.args)))
        for name, value in call.kwargs.items():
            if name in self._keywords and name not in values:
                values[name] = value
            elif self.more_kwargs and name not in self._keywords:
                values.setdefault(self.more_kwargs, {})[name] = value
            else:
                left_over.append(name)
        return values, left_over

    def join(self, values: Values, like: Call | None = None) -> Call:
        """Raises a ValidationError whose keys are the names of parameters."""
        kwargs = dict(values)
        more_args, more_kwargs = kwargs.pop(self.more_args, []), kwargs.pop(self.more_kwargs, {})
        args = [
            kwargs.pop(each.name) if each.name in kwargs else _default_to_pass(each)
            for each in self._positional[: self._count_positional(values, like)]
        ]
        if taken := sorted(self._keywords & more_kwargs.keys()):
            message = _("“%(name)s” has a field of its own, so it cannot be given here.")
            raise forms.ValidationError({self.more_kwargs: message % {"name": taken[0]}})
        return Call([*args, *more_args], kwargs | more_kwargs)

    def _count_positional(self, values: Values, like: Call | None) -> int:
        """Required arguments go by position, as in most code, unless `like` had them by name.

        That matters to a key function, whose parameters may have other names than the task's.
        """
        if values.get(self.more_args):
            return len(self._positional)
        count = 0
        for position, each in enumerate(self._positional, 1):
            is_usual = position <= len(like.args) if like else each.default is NO_VALUE
            if each.name in values and (
                each.kind is each.POSITIONAL_ONLY or (is_usual and count == position - 1)
            ):
                count = position
        return count


def stored_default(parameter: Parameter) -> Any:
    """The default as it would come back from JSON, or NO_VALUE if there is none or it would not."""
    try:
        return decode(encode_result(parameter.default))
    except UnstorableValue:
        return NO_VALUE


def _default_to_pass(parameter: Parameter) -> Any:
    if (default := stored_default(parameter)) is NO_VALUE:
        message = _("This needs a value, because a later argument is passed by its position.")
        raise forms.ValidationError({parameter.name: message})
    return default
