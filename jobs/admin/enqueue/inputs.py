"""The ways in which a value is typed: as text, as a number, from a menu, or as JSON."""

import json
import math
import re
import unicodedata
from types import NoneType
from typing import Any

from django import forms
from django.utils.translation import gettext as _

from jobs.admin.call_presenter import LINE_LENGTH
from jobs.admin.enqueue.annotations import alternatives, choices_of, describe, find_misfit
from jobs.admin.json_input import parse_json
from jobs.masking import HIDDEN
from jobs.store.payload import dumps

# Indenting a larger value could make the form too large for Django to accept.
MAX_INDENTED_LENGTH = 20_000

# A phone or a spelling checker must not change what is typed, or send it anywhere.
_AS_TYPED = {"spellcheck": "false", "autocapitalize": "off", "autocorrect": "off"}
_NOT_IN_A_TEXTAREA = re.compile(r"[\0\r\ud800-\udfff]")


class Input:
    """Turns a value into a field's text, and back."""

    def description(self) -> str:
        return ""

    def widget(self, text: str, may_be_empty: bool) -> forms.Widget:
        """`text` is what the field starts with."""
        return forms.Textarea({"rows": min(max(text.count("\n") + 1, 2), 16), **_AS_TYPED})

    def is_empty(self, text: str) -> bool:
        return not text.strip()

    def show(self, value: Any) -> str:
        text = dumps(value)
        if len(text) <= MAX_INDENTED_LENGTH:
            text = json.dumps(
                value, ensure_ascii=False, indent=2 if len(text) > LINE_LENGTH else None
            )
        return text.encode(errors="backslashreplace").decode()

    def parse(self, text: str) -> Any:
        """Takes text that is not empty, and raises ValidationError if it is wrong."""
        raise NotImplementedError


class TextInput(Input):
    """Keeps every character, including spaces at the ends."""

    def description(self) -> str:
        return _("Text, without quotes.")

    def is_empty(self, text: str) -> bool:
        return not text

    def show(self, value: Any) -> str:
        return value if isinstance(value, str) else super().show(value)

    def parse(self, text: str) -> Any:
        if _NOT_IN_A_TEXTAREA.search(text):
            raise forms.ValidationError(_("This has a character that is no text, such as NUL."))
        return text


class NumberInput(Input):
    """Is a plain text field, because a browser rounds the long numbers of a numeric one."""

    def __init__(self, *, is_whole: bool) -> None:
        self._is_whole = is_whole

    def description(self) -> str:
        return _("A whole number.") if self._is_whole else _("A number, such as 2.5.")

    def widget(self, text: str, may_be_empty: bool) -> forms.Widget:
        return forms.TextInput(_AS_TYPED)

    def parse(self, text: str) -> Any:
        # Pasted numbers bring a typeset minus, and invisible marks of the writing direction.
        visible = "".join(each for each in text if unicodedata.category(each) != "Cf")
        text = visible.strip().replace("\N{MINUS SIGN}", "-")
        try:
            whole = int(text)
        except ValueError:
            if self._is_whole:
                message = _("Enter a whole number, with no point, comma or space in it.")
                raise forms.ValidationError(message) from None
            return self._parse_fraction(text)
        # Above 2**53, a float would no longer be the number that was typed.
        return whole if self._is_whole or abs(whole) > 2**53 else float(whole)

    def _parse_fraction(self, text: str) -> float:
        try:
            if math.isfinite(number := float(text)):
                return number
        except ValueError:
            pass
        raise forms.ValidationError(
            _("Enter a number such as 1234.5, with no comma or space in it.")
        )


class ChoiceInput(Input):
    """Each option posts its value as JSON, which keeps 1, "1" and true apart."""

    def __init__(self, values: list[Any]) -> None:
        self._values = {dumps(value): value for value in values}

    def widget(self, text: str, may_be_empty: bool) -> forms.Widget:
        options = [(key, self._label(value)) for key, value in self._values.items()]
        if text == HIDDEN:
            options.insert(0, (HIDDEN, HIDDEN))
        if may_be_empty or not text:
            options.insert(0, ("", "---------"))
        return forms.Select(choices=options)

    def _label(self, value: Any) -> str:
        if isinstance(value, bool):
            return _("Yes") if value else _("No")
        is_all_text = all(isinstance(each, str) and each for each in self._values.values())
        return str(value) if is_all_text else dumps(value)

    def parse(self, text: str) -> Any:
        if text not in self._values:
            raise forms.ValidationError(_("Choose one of the values in the menu."))
        return self._values[text]


class JsonInput(Input):
    """Takes any JSON value that fits the annotation. With `has_dots`, dots fit any type."""

    def __init__(self, name: str, hint: Any, *, has_dots: bool) -> None:
        self._name, self._hint, self._has_dots = name, hint, has_dots

    def description(self) -> str:
        return _("JSON: %(type)s.") % {"type": describe(self._hint)}

    def parse(self, text: str) -> Any:
        value = parse_json(text, self._name)
        if misfit := find_misfit(value, self._hint, self._name, HIDDEN if self._has_dots else None):
            raise forms.ValidationError(misfit.encode(errors="backslashreplace").decode())
        return value


def input_for(name: str, hint: Any, *, has_dots: bool) -> Input:
    """None is left out of account, because an empty field stands for it."""
    types = [each for each in alternatives(hint) if each is not NoneType]
    if types == [str]:
        return TextInput()
    if types in ([int], [float]):
        return NumberInput(is_whole=types == [int])
    choices = [choices_of(each) for each in types]
    if types and all(choices):
        return ChoiceInput([value for values in choices for value in values or ()])
    return JsonInput(name, hint, has_dots=has_dots)
