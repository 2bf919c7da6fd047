"""The pages that create API keys, limit them to some tasks, and revoke them."""

from functools import partial
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.utils import unquote
from django.db.models.functions import Now
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.urls import URLPattern
from django.utils.translation import gettext_lazy as _

from jobs.admin.actions.ended_session import handle_ended_session
from jobs.admin.actions.once import act_once, set_page_for_repeats
from jobs.conf.database import queue_alias
from jobs.models import ApiKey
from jobs.models.api import task_paths
from jobs.views.endpoint import without_atomic_requests

PURPOSE = _(
    "API keys are for your own integrations, not for your users. Anyone who has a key can submit "
    "jobs and read the metrics without signing in."
)

# Where `save_model` leaves a new key for `response_add`. The row keeps only the key's hash.
NEW_KEY = "jobs.new_key"
NEW_KEY_PAGE = "admin/jobs/new_key.html"


class TaskListField(forms.CharField):
    """Edits a list of task paths as text, separated by line breaks, spaces or commas."""

    widget = forms.Textarea(attrs={"rows": 4, "spellcheck": "false", "class": "vLargeTextField"})

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def has_changed(self, initial: Any, data: Any) -> bool:
        return list(initial or []) != _split_paths(str(data or ""))


class ApiKeyForm(forms.ModelForm):  # type: ignore[type-arg]
    """Adds or changes a key. It checks that each task exists."""

    tasks = TaskListField(
        label=_("Tasks"),
        required=False,
        help_text=_(
            "The dotted paths of the tasks that this key may submit, one on each line. "
            "Leave it empty to allow every task that has a submit view."
        ),
    )
    revoke = forms.BooleanField(
        label=_("Revoke this key"), required=False, help_text=_("This cannot be undone.")
    )

    def clean_tasks(self) -> list[str]:
        paths = _split_paths(self.cleaned_data["tasks"])
        # An unchanged list is not checked, so a key can be revoked after its task was removed.
        return paths if paths == self.instance.tasks else task_paths(paths)


class ApiKeyAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    """Shows a new key once. A key is never deleted, and a revoked key cannot be changed."""

    form = ApiKeyForm
    change_form_template = "admin/jobs/api_key_form.html"
    actions = None
    list_display = ("name", "begins_with", "allowed_tasks", "created_at", "active")
    ordering = ("-id",)

    @admin.display(description=_("key"))
    def begins_with(self, key: ApiKey) -> str:
        return f"{key.prefix}…"

    @admin.display(description=_("tasks"))
    def allowed_tasks(self, key: ApiKey) -> str:
        return ", ".join(key.tasks) or str(_("all"))

    @admin.display(description=_("active"), boolean=True)
    def active(self, key: ApiKey) -> bool:
        return key.revoked_at is None

    def has_change_permission(self, request: HttpRequest, obj: ApiKey | None = None) -> bool:
        return not (obj and obj.revoked_at) and super().has_change_permission(request, obj)

    def has_delete_permission(self, request: HttpRequest, obj: ApiKey | None = None) -> bool:
        return False

    def get_readonly_fields(self, request: HttpRequest, obj: ApiKey | None = None) -> list[str]:
        return ["begins_with", "allowed_tasks", "created_at", "revoked_at"]

    def get_fieldsets(self, request: HttpRequest, obj: ApiKey | None = None) -> Any:
        if obj is None:
            fields = ["name", "tasks"]
        elif self.has_change_permission(request, obj):
            fields = ["name", "tasks", "begins_with", "created_at", "revoke"]
        else:
            fields = ["name", "allowed_tasks", "begins_with", "created_at", "revoked_at"]
        return [(None, {"fields": fields, "description": PURPOSE})]

    def get_urls(self) -> list[URLPattern]:
        urls = super().get_urls()
        for url in urls:
            view = handle_ended_session(self.admin_site, url.callback)
            # In one transaction for the whole request, a repeat might not see the first's answer.
            url.callback = without_atomic_requests(view)
        return urls

    def changeform_view(
        self,
        request: HttpRequest,
        object_id: str | None = None,
        form_url: str = "",
        extra_context: dict[str, Any] | None = None,
    ) -> HttpResponse:
        view = partial(super().changeform_view, request, object_id, form_url, extra_context)
        response = act_once(request, lambda: self._refuse_if_revoked(request, object_id) or view())
        if isinstance(response, TemplateResponse):
            site_context = self.admin_site.each_context(request)
            response.context_data = site_context | (response.context_data or {})
        return response

    def _refuse_if_revoked(self, request: HttpRequest, key_id: str | None) -> HttpResponse | None:
        """A form that was open while its key was revoked would otherwise get a bare 403."""
        if key_id and "form_id" in request.POST and self.has_change_permission(request):
            key = self.get_object(request, unquote(key_id))
            if key and key.revoked_at:
                messages.warning(request, _("Nothing was changed, because this key is revoked."))
                return HttpResponseRedirect(request.get_full_path())
        return None

    def save_model(self, request: HttpRequest, obj: ApiKey, form: Any, change: bool) -> None:
        if not change:
            request.META[NEW_KEY] = obj.generate()
            obj.save(using=queue_alias())
            return
        # Saving the whole row would undo a revocation made since this request read it.
        revocation = {"revoked_at": Now()} if form.cleaned_data["revoke"] else {}
        ApiKey.objects.filter(pk=obj.pk).update(name=obj.name, tasks=obj.tasks, **revocation)

    def response_add(
        self, request: HttpRequest, obj: ApiKey, post_url_continue: str | None = None
    ) -> HttpResponse:
        """Shows the new key in the response itself.

        The admin's usual message and redirect would leave the key in a cookie or in the session.
        """
        context = {
            "title": str(_("New API key")),
            "name": obj.name,
            "key_id": str(obj.pk),
            "prefix": obj.prefix,
        }
        set_page_for_repeats(request, NEW_KEY_PAGE, context)
        shown_once = {"key": request.META.pop(NEW_KEY), "purpose": PURPOSE}
        return TemplateResponse(request, NEW_KEY_PAGE, context | shown_once)


def _split_paths(text: str) -> list[str]:
    return text.replace(",", " ").split()
