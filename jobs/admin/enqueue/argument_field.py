"""The form's field for one parameter of a task."""

from inspect import Parameter
from types import NoneType
from typing import Any

from django import forms
from django.utils.translation import gettext as _

from jobs.admin.enqueue.annotations import alternatives
from jobs.admin.enqueue.hidden_values import has_dots
from jobs.admin.enqueue.inputs import JsonInput, TextInput, input_for
from jobs.admin.enqueue.parameters import NO_VALUE, stored_default
from jobs.masking import HIDDEN, Mask

_STARS: dict[object, str] = {Parameter.VAR_POSITIONAL: "*", Parameter.VAR_KEYWORD: "**"}


class ArgumentField(forms.Field):
    """Cleans to the argument, or to NO_VALUE if the call is to leave it out.

    It starts with `shown`, which is another job's argument as the user may see it, or else with the
    parameter's default. A default that stays is left out, so a schedule follows the task's code.
    """

    def __init__(self, parameter: Parameter, hint: Any, description: str, shown: Any) -> None:
        name = parameter.name
        self._shown, self._default = shown, stored_default(parameter)
        self._is_optional = parameter.default is not NO_VALUE or parameter.kind in _STARS
        self._input = input_for(name, hint, has_dots=has_dots(shown))

        default_text = self._default_text(name)
        self._if_empty = self._meaning_of_empty(hint, shows_default=bool(default_text))
        text = default_text if shown is NO_VALUE else self._text_of(shown)
        if text is None:
            # The job's argument is not what the annotation says, or cannot be typed as plain text.
            self._input = JsonInput(name, Any, has_dots=True)
            text = self._input.show(shown)

        may_be_empty = self._is_optional or self._if_empty is not NO_VALUE
        super().__init__(
            label=_STARS.get(parameter.kind, "") + name,
            required=not may_be_empty,
            initial=text,
            widget=self._input.widget(text, may_be_empty),
        )
        if Mask().value("", name) == HIDDEN:
            # The browser must not remember a secret. It fills the other fields in again after Back.
            self.widget.attrs["autocomplete"] = "off"
        self.description = description
        self.help_text = " ".join(filter(None, [self._input.description(), self._help(parameter)]))

    def clean(self, value: str | None) -> Any:
        # A browser sends each line break as CRLF.
        text = self.initial if value is None else value.replace("\r\n", "\n")
        is_untouched = text == self.initial or text.strip() == self.initial == HIDDEN
        if is_untouched and (self._shown is not NO_VALUE or self._is_optional):
            return self._shown
        return self._read(text)

    def _read(self, text: str) -> Any:
        if not self._input.is_empty(text):
            return self._input.parse(text)
        if self._if_empty is NO_VALUE and not self._is_optional:
            raise forms.ValidationError(self.error_messages["required"])
        return self._if_empty

    def _default_text(self, name: str) -> str:
        """It is empty unless the default can be typed. A secret one may come from the settings."""
        default = self._default
        if default is NO_VALUE or default is None or Mask().value(default, name) != default:
            return ""
        return self._typed_as(default) or ""

    def _meaning_of_empty(self, hint: Any, *, shows_default: bool) -> Any:
        """Someone who deletes the default from its field wants something else, if there can be."""
        if self._is_optional and not shows_default:
            return NO_VALUE
        if NoneType in alternatives(hint):
            return None
        return "" if shows_default and isinstance(self._input, TextInput) else NO_VALUE

    def _text_of(self, value: Any) -> str | None:
        """The text that stands for `value` in this field, if there is any."""
        if value == HIDDEN:
            return HIDDEN
        if_empty = self._default if self._if_empty is NO_VALUE else self._if_empty
        return "" if value in (None, "") and value == if_empty else self._typed_as(value)

    def _typed_as(self, value: Any) -> str | None:
        text = self._input.show(value)
        try:
            return text if text and self._input.parse(text) == value else None
        except forms.ValidationError:
            return None

    def _help(self, parameter: Parameter) -> str:
        if self.required:
            return _("Required.")
        if parameter.kind in _STARS:
            return _("Optional.")
        if self._if_empty is None or (self._if_empty is NO_VALUE and self._default is None):
            return _("If this is empty, the task gets None.")
        if self._if_empty is NO_VALUE:
            return _("If this is empty, the task uses its default.")
        return _("If this is empty, the task gets an empty text.")
