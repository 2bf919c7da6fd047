"""Serves processed pictures from the storage, for sites without S3_PUBLIC_BASE_URL."""

from django.core.files.storage import default_storage
from django.http import FileResponse, Http404, HttpRequest
from django.views.decorators.http import require_safe


@require_safe
def public_file(request: HttpRequest, name: str) -> FileResponse:
    """Serve one size of a picture, to be cached for a year, since a file never changes.

    The route matches only the names of processed sizes, so an original cannot be asked for.
    """
    try:
        stored = default_storage.open(name)
    except FileNotFoundError:
        raise Http404 from None
    headers = {"Cache-Control": "public, max-age=31536000, immutable"}
    return FileResponse(stored, content_type="image/webp", headers=headers)
