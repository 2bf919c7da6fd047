"""Pictures and their files in Django's admin."""

from django.contrib import admin
from django.http import HttpRequest

from eventail.files.models import File, Picture
from eventail.files.storage import PREFIX


class ReadOnlyAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    """An admin for rows that only the site's own code may add or change."""

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False


@admin.register(Picture)
class PictureAdmin(ReadOnlyAdmin):
    """Lists avatars and teasers, with what became of each one's latest upload."""

    list_display = ("__str__", "state", "error")
    list_filter = ("state",)
    list_select_related = ("user", "session")
    search_fields = ("user__email", "session__title")


@admin.register(File)
class FileAdmin(ReadOnlyAdmin):
    """Lists the stored files, without revealing the names of originals."""

    list_display = ("__str__", "picture", "label", "created_at", "unreferenced_since")
    list_filter = ("label", ("picture", admin.EmptyFieldListFilter))
    list_select_related = ("picture__user", "picture__session")
    exclude = ("name",)
    readonly_fields = ("stored_as",)

    def stored_as(self, file: File) -> str:
        # If the operator made the whole bucket public, anyone who knows an original's name can
        # download it, so the name is not shown.
        return "(private)" if file.name.startswith(f"{PREFIX}private/") else file.name

    def has_delete_permission(self, request: HttpRequest, obj: object = None) -> bool:
        """No one deletes a file here. Delete its picture, and the pruner then deletes the file."""
        return False
