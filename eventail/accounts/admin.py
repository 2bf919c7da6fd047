"""Users in Django's admin, and the admin's title and sign-in form."""

from django.contrib import admin
from django.contrib.auth import admin as auth

from eventail.accounts.forms import AdminSignInForm
from eventail.accounts.models import User

admin.site.login_form = AdminSignInForm
admin.site.site_header = admin.site.site_title = "Eventail admin"


@admin.register(User)
class UserAdmin(auth.UserAdmin):  # type: ignore[type-arg]
    """Django's user admin, for users who have an email address in place of a username."""

    list_display = ("email", "name", "is_staff", "last_seen_at")
    search_fields = ("email", "name")
    ordering = ("email",)
    readonly_fields = ("created_at", "last_login", "last_seen_at")
    fieldsets = (
        (None, {"fields": ("email", "name", "password")}),
        (
            "Permissions",
            {"fields": ("is_active", "is_staff", "is_superuser", "groups", "user_permissions")},
        ),
        ("Dates", {"fields": readonly_fields}),
    )
    add_fieldsets = (
        (None, {"fields": ("email", "name", "usable_password", "password1", "password2")}),
    )
