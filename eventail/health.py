"""`/healthz`, which tells a probe that this process answers requests."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

GetResponse = Callable[[HttpRequest], HttpResponse]


def answer_probes(get_response: GetResponse) -> GetResponse:
    """Answer `/healthz` without running the other middleware or a view.

    This must be the first middleware. Probes call by IP address over plain HTTP, so Django's own
    middleware would reject their host or redirect them to HTTPS.

    It does not check the database, because a failed probe restarts the site, and a restart does not
    end a database outage.
    """

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path_info != "/healthz":
            return get_response(request)
        return HttpResponse("ok\n", "text/plain", headers={"Cache-Control": "no-store"})

    return middleware
