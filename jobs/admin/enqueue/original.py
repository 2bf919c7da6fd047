"""The job that is being enqueued again, and what the new job takes over from it."""

from typing import Any

from django import forms
from django.utils.translation import gettext as _

from jobs.admin.enqueue.hidden_values import restore, stays_hidden, untouched_parts
from jobs.admin.enqueue.parameters import Call, Parameters, Values
from jobs.admin.presenters import JobPresenter
from jobs.definition.registry import options_of
from jobs.definition.tasks_api import Task
from jobs.enqueuing.new_job import NewJob
from jobs.masking import Mask
from jobs.masking.arguments import name_meta
from jobs.store.payload import decode, dumps, encode_meta

# OpenTelemetry's key in `meta`. It describes one enqueue, so the new job has its own.
TRACE_CONTEXT = "trace_context"


class Original:
    """Has the job's real arguments, and gives the form only those that the user may see."""

    def __init__(self, presenter: JobPresenter, task: Task[..., Any]) -> None:
        self.job, self.mask = presenter.job, presenter.mask
        self._task_path, self._parameters = task.module_path, Parameters(task)
        self.call = Call(*decode(self.job.arguments))
        self._real, left_over = self._parameters.split(self.call)
        self.left_over = [name.encode(errors="backslashreplace").decode() for name in left_over]
        self.shown = self._masked(self._real, self.mask)
        self.has_hidden_arguments = self.shown != self._real
        self._has_own_fair_key = bool(options_of(task).fair_key)

    def restore(self, name: str, typed: Any) -> Any:
        if not self.has_hidden_arguments:
            return typed
        return restore(typed, self.shown.get(name), self._real.get(name))

    def check_nothing_is_revealed(self, typed: Values, restored: Values) -> None:
        """Raises unless the new job's page will hide all that is taken over and is hidden now.

        A value may be hidden only because of another: one that it repeats, or the name in its pair.
        The new job is masked twice. The first time leaves out what was typed, so that a right guess
        at a secret gets the same answer as a wrong one.
        """
        untouched = {
            name: untouched_parts(value, self.shown.get(name), self._real.get(name))
            for name, value in typed.items()
        }
        for values in untouched, restored:
            call = self._parameters.join(values, self.call)
            mask = Mask.for_job(self._task_path, dumps(call), self.job.meta)
            self._check_arguments(typed, self._masked(values, mask))
            self._check_what_middleware_set(mask)

    def _check_arguments(self, typed: Values, shown_next: Values) -> None:
        message = _(
            "After your other changes, the new job's page would show what is hidden here. "
            "Undo them, or type this value in full."
        )
        if revealed := [
            name
            for name in typed.keys() & self._real.keys()
            if not stays_hidden(typed[name], self.shown[name], self._real[name], shown_next[name])
        ]:
            raise forms.ValidationError(dict.fromkeys(revealed, message))

    def _check_what_middleware_set(self, mask: Mask) -> None:
        kept = name_meta(self.job.meta)
        if not self._has_own_fair_key:
            kept.append(("", self.job.fair_key))
        for name, real in kept:
            shown = self.mask.value(real, name)
            if not stays_hidden(shown, shown, real, mask.value(real, name)):
                message = _(
                    "What middleware has set for this job repeats a hidden argument. If that "
                    "argument changed, the new job's page would show its old value."
                )
                raise forms.ValidationError(message)

    def _masked(self, values: Values, mask: Mask) -> Values:
        """Each argument is masked under the name that it has on a job's page."""

        def masked(name: str, value: Any) -> Any:
            if name == self._parameters.more_args:
                return [mask.value(item, name) for item in value]
            if name == self._parameters.more_kwargs:
                return {key: mask.value(item, key) for key, item in value.items()}
            return mask.value(value, name)

        return {name: masked(name, value) for name, value in values.items()}

    def pass_on_context(self, new: NewJob) -> None:
        """Replaces what the middleware has set, which describes the admin's request.

        Otherwise a tenant's job would run for whichever tenant the admin is served under.
        """
        fresh, kept = dict(name_meta(new.meta)), dict(name_meta(self.job.meta))
        kept.pop(TRACE_CONTEXT, None)
        trace = {TRACE_CONTEXT: fresh.pop(TRACE_CONTEXT)} if TRACE_CONTEXT in fresh else {}
        new.scope = _scope_for(kept, fresh, new.scope)
        new.meta = encode_meta(kept | trace) if kept or trace else None
        if not self._has_own_fair_key:
            new.fair_key = self.job.fair_key


def _scope_for(meta: dict[str, Any], fresh_meta: dict[str, Any], fresh_scope: str) -> str:
    """A job does not store its scope. But middleware usually puts the same value into `meta`.

    So this finds the key that has the scope now, and reads that key in the original's `meta`.
    """

    def as_scope(value: Any) -> str:
        return "" if value is None else str(value)

    keys = [key for key in meta | fresh_meta if as_scope(fresh_meta.get(key)) == fresh_scope]
    scopes = {as_scope(meta.get(key)) for key in keys}
    if len(scopes) == 1:
        return scopes.pop()
    if meta == fresh_meta or not (scopes or fresh_scope):
        return fresh_scope
    # The scope cannot be told. One job too many is better than another tenant's standing for it.
    return f"again {dumps(meta)}"
