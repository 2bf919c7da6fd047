"""Reads JSON that a user has typed into a form."""

import json
from typing import Any

from django import forms
from django.utils.translation import gettext as _

from jobs.exceptions import UnstorableValue
from jobs.store.payload import encode_result


def parse_json(text: str, name: str) -> Any:
    """An empty text stands for None. `name` is what an error calls the value."""
    try:
        value = json.loads(text) if text.strip() else None
        encode_result(value, name)
    except json.JSONDecodeError as error:
        message = _("This is not valid JSON, at line %(line)d, column %(column)d: %(cause)s.")
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        place = {"line": error.lineno, "column": error.colno, "cause": cause}
        raise forms.ValidationError(message % place) from None
    except UnstorableValue as error:
        raise forms.ValidationError(str(error)) from None
    except (RecursionError, ValueError):
        message = _("This is nested too deeply, or has a number with too many digits.")
        raise forms.ValidationError(message) from None
    return value
