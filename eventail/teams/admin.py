"""Teams in Django's admin."""

from django.contrib import admin

from eventail.teams.models import Membership, Team


class MembershipInline(admin.TabularInline):  # type: ignore[type-arg]
    """Edits a team's members on the team's page."""

    model = Membership
    autocomplete_fields = ("user",)
    extra = 0


@admin.register(Team)
class TeamAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    """Lists and edits all teams."""

    list_display = ("name", "created_at")
    search_fields = ("name",)
    inlines = (MembershipInline,)
    view_on_site = False
