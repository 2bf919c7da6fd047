"""Reads a request's body as JSON, and tells the caller exactly why if that cannot be done."""

import json
import math
from typing import Any

from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest

from jobs.models.api import digest
from jobs.store.payload import MAX_BYTES, MAX_DEPTH
from jobs.views.endpoint import ApiError


def read_json_body(request: HttpRequest) -> Any:
    too_large = ApiError(413, f"The body is larger than the limit of {MAX_BYTES:,} bytes.")
    try:
        # The header is checked first, so that a huge body is refused without being read.
        if int(request.headers.get("Content-Length") or 0) > MAX_BYTES:
            raise too_large
        if len(request.body) > MAX_BYTES:
            raise too_large
        # Under WSGI, Django reads a chunked body as empty.
        if not request.body and "Transfer-Encoding" in request.headers:
            raise ApiError(411, "A chunked body cannot be read. Send it with a Content-Length.")
        body = json.loads(request.body, parse_float=_finite_float, parse_constant=_finite_float)
        # The body will be written as JSON again, to hash it. That can overflow the stack at a depth
        # which could just be read, so it is tried here, where the error becomes a 400.
        digest(body)
    except RequestDataTooBig:
        message = "The body is larger than this server's DATA_UPLOAD_MAX_MEMORY_SIZE."
        raise ApiError(413, message) from None
    except RecursionError:
        raise ApiError(400, f"The body is nested deeper than {MAX_DEPTH} levels.") from None
    except ValueError as error:
        raise ApiError(400, f"The body is not valid JSON: {error}.") from None
    return body


def _finite_float(text: str) -> float:
    """Refuses NaN, Infinity and numbers such as 1e999, all of which Python's parser accepts."""
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:30]} is not a finite number")
    return number
