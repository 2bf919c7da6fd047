"""Shows the arguments and `meta` of a job or a stored schedule, with their secrets masked."""

import json
from functools import cached_property
from typing import Any

from django.db.models import Case, F, Func, IntegerField, Q, When
from django.db.models.lookups import LessThan
from django.template.defaultfilters import filesizeformat
from django.utils.translation import gettext as _

from jobs.masking import Mask, NoMask
from jobs.masking.arguments import NamedArguments, name_arguments, name_meta
from jobs.models import Job, StoredSchedule

# A table previews a job's arguments on one line. Of larger arguments it shows only the size.
MAX_PREVIEWED_BYTES = 20_000
PREVIEW_LENGTH, PREVIEW_VALUE_LENGTH, PREVIEW_VALUES = 120, 60, 12

# A job's own page indents a value that is longer than a line, and cuts one that is huge.
LINE_LENGTH, MAX_VALUE_LENGTH = 80, 200_000


def argument_columns(needed_anyway: Q) -> dict[str, Any]:
    """Annotations for a table's rows, which leave large arguments in the database."""
    size = Func("arguments", function="octet_length", output_field=IntegerField())
    needed = Q(LessThan(size, MAX_PREVIEWED_BYTES)) | needed_anyway
    return {"arguments_size": size, "needed_arguments": Case(When(needed, then=F("arguments")))}


class CallPresenter:
    """One call of a task as one viewer may see it.

    `arguments_json` is None if the arguments were too large to be read.
    """

    def __init__(
        self,
        call: Job | StoredSchedule,
        arguments_json: str | None,
        arguments_size: int,
        *,
        sees_secrets: bool,
    ) -> None:
        self._call = call
        self._arguments_json = arguments_json
        self._arguments_size = arguments_size
        self._sees_secrets = sees_secrets

    @cached_property
    def _arguments(self) -> NamedArguments:
        return name_arguments(self._call.task, self._arguments_json) if self._arguments_json else []

    @cached_property
    def _meta(self) -> NamedArguments:
        return name_meta(self._call.meta)

    @cached_property
    def mask(self) -> Mask:
        return self._mask_of_call()

    def _mask_of_call(self) -> Mask:
        if self._sees_secrets:
            return NoMask()
        return Mask([*self._arguments, *self._meta]).knowing((), is_all=self.knows_arguments)

    @property
    def knows_arguments(self) -> bool:
        """Without the arguments the mask does not know the secrets, so no error may be shown."""
        return self._sees_secrets or self._arguments_json is not None

    def arguments(self) -> list[tuple[str, str]]:
        return self._format(self._arguments)

    def meta(self) -> list[tuple[str, str]]:
        return self._format(self._meta)

    def _format(self, named: NamedArguments) -> list[tuple[str, str]]:
        """The name and the formatted value of each."""
        return [
            (_truncate(name), format_json(self.mask.value(value, name))) for name, value in named
        ]

    def arguments_preview(self) -> str:
        if self._arguments_size >= MAX_PREVIEWED_BYTES:
            return _("%(size)s of arguments") % {"size": filesizeformat(self._arguments_size)}
        parts = []
        for name, value in self._arguments[:PREVIEW_VALUES]:
            text = json.dumps(self.mask.value(value, name), ensure_ascii=False)
            text = _truncate(text, PREVIEW_VALUE_LENGTH)
            parts.append(f"{name}={text}" if name else text)
        return _truncate(", ".join(parts), PREVIEW_LENGTH)


def format_json(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    if len(text) > LINE_LENGTH:
        text = json.dumps(value, ensure_ascii=False, indent=2)
    return _truncate(text)


def _truncate(text: str, length: int = MAX_VALUE_LENGTH) -> str:
    """Also escapes lone surrogates, which JSON can hold but a UTF-8 page cannot."""
    text = text.encode(errors="backslashreplace").decode()
    return text if len(text) <= length else f"{text[: length - 1]}…"
