"""The part of the form that is made from a task's signature."""

from typing import Any

from django import forms
from django.core.exceptions import NON_FIELD_ERRORS
from django.http import QueryDict

from jobs.admin.enqueue.argument_field import ArgumentField
from jobs.admin.enqueue.docstrings import read_descriptions
from jobs.admin.enqueue.original import Original
from jobs.admin.enqueue.parameters import NO_VALUE, Call, Parameters, Values
from jobs.definition.tasks_api import Task

# With this before it, no parameter's name can be that of another field or of the form's attributes.
PREFIX = "arg-"


class ArgumentsForm(forms.Form):
    """Has a field for each parameter. Once it is valid, `call` has the arguments."""

    call: Call

    def __init__(
        self, data: QueryDict | None, task: Task[..., Any], original: Original | None
    ) -> None:
        super().__init__(data)
        self._parameters, self._original = Parameters(task), original
        descriptions, shown = read_descriptions(task.func), original.shown if original else {}
        for each in self._parameters.all:
            self.fields[PREFIX + each.name] = ArgumentField(
                each,
                self._parameters.hint(each),
                descriptions.get(each.name, ""),
                shown.get(each.name, NO_VALUE),
            )

    def clean(self) -> None:
        typed = {
            field.removeprefix(PREFIX): value
            for field, value in self.cleaned_data.items()
            if value is not NO_VALUE
        }
        values = self._restore(typed)
        if self.errors:
            return
        try:
            like = self._original.call if self._original else None
            self.call = self._parameters.join(values, like)
            if self._original:
                self._original.check_nothing_is_revealed(typed, values)
        except forms.ValidationError as error:
            for name, errors in error.update_error_dict({}).items():
                self.add_error(None if name == NON_FIELD_ERRORS else PREFIX + name, errors[0])

    def _restore(self, typed: Values) -> Values:
        if not self._original:
            return typed
        values = {}
        for name, value in typed.items():
            try:
                values[name] = self._original.restore(name, value)
            except forms.ValidationError as error:
                self.add_error(PREFIX + name, error)
        return values
