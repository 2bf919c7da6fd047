"""Refuses an upload that is too large before Django stores it in a temporary file."""

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import render

from eventail.accounts.middleware import GetResponse
from eventail.files.forms import too_large_message

# Bytes allowed for the form's other fields. The form itself checks the file's exact size.
FORM_OVERHEAD = 64 * 2**10
# If we answer while the client is still sending, it sees a reset connection and not our page. So we
# first read and discard a body of up to this size.
MAX_BYTES_TO_DISCARD = 256 * 2**20


def refuse_large_uploads(get_response: GetResponse) -> GetResponse:
    """Middleware that answers 413 if an upload's Content-Length is over the limit.

    A view would be too late: the CSRF check reads the form first, which writes the file to disk.
    """

    def middleware(request: HttpRequest) -> HttpResponseBase:
        declared = str(request.META.get("CONTENT_LENGTH", ""))
        length = int(declared) if declared.isdecimal() else 0
        if (
            request.content_type != "multipart/form-data"
            or length <= settings.MAX_UPLOAD_SIZE + FORM_OVERHEAD
        ):
            return get_response(request)
        while length <= MAX_BYTES_TO_DISCARD and request.read(2**20):
            pass
        return render(request, "413.html", {"reason": too_large_message()}, status=413)

    return middleware
