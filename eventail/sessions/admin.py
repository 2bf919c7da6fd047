"""Sessions in Django's admin."""

from django.contrib import admin

from eventail.sessions.models import Host, Session


class HostInline(admin.TabularInline):  # type: ignore[type-arg]
    """Edits a session's hosts on the session's page."""

    model = Host
    autocomplete_fields = ("user",)
    extra = 0


@admin.register(Session)
class SessionAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    """Lists and edits the sessions of all teams."""

    list_display = ("title", "team", "created_at")
    search_fields = ("title", "team__name")
    autocomplete_fields = ("team",)
    inlines = (HostInline,)
    view_on_site = False
