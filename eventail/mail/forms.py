"""The form field for one email address."""

from typing import Any

from django import forms

from eventail.mail.addresses import normalize


class AddressField(forms.CharField):
    """Takes one address, and normalizes it.

    The input is not type="email", because browsers refuse or rewrite accented domains in those.
    """

    widget = forms.TextInput(
        {"inputmode": "email", "autocomplete": "email", "autocapitalize": "none"}
    )

    def to_python(self, value: Any) -> str:
        text = super().to_python(value)
        return normalize(text) if text else ""
