"""The message after a button that sets jobs going."""

from django.contrib import messages
from django.http import HttpRequest


def say_done(request: HttpRequest, done: str, obstacle: str, *, if_clear: str = "") -> None:
    """Says what was done, and as a warning if something still keeps the jobs from starting.

    `if_clear` may promise that they will run, because it is said only if nothing is in their way.
    """
    if obstacle:
        messages.warning(request, f"{done} {obstacle}")
    else:
        messages.success(request, if_clear or done)
