"""A server on loopback answers only loopback names. Otherwise a web page could point its own name there, and read."""

import ipaddress
from collections.abc import Iterable
from typing import Any
from urllib.parse import urlsplit
from wsgiref.types import StartResponse, WSGIApplication

from werkzeug import Response

_REFUSAL = "This board listens on this machine only, so it answers only to localhost, 127.0.0.1 and [::1].\n"


def is_loopback(name: str) -> bool:
    """
    >>> [is_loopback(name) for name in ("localhost", "127.0.0.1", "::1", "localhost.example", "0.0.0.0")]
    [True, True, True, False, False]
    """
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name == "localhost" or name.endswith(".localhost")


def loopback_only(app: WSGIApplication) -> WSGIApplication:
    def guarded(environ: dict[str, Any], start_response: StartResponse) -> Iterable[bytes]:
        try:
            name = urlsplit(f"//{environ.get('HTTP_HOST', '')}").hostname or ""
        except ValueError:
            name = ""
        return (app if is_loopback(name) else Response(_REFUSAL, 403))(environ, start_response)

    return guarded
