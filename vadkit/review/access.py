"""Who may use the review page: whoever has its key, and only from the page itself."""

import hmac
import os
import re
import secrets
from collections.abc import Iterable
from ipaddress import ip_address
from urllib.parse import urlsplit
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from werkzeug import Request, Response
from werkzeug.utils import redirect

from vadkit.errors import VadkitError

KEY_VARIABLE = "VADKIT_REVIEW_KEY"


def choose_key() -> str:
    """Give a new random key, unless the user has set one that outlasts a restart."""
    key = os.environ.get(KEY_VARIABLE) or secrets.token_hex(16)
    if not re.fullmatch(r"[A-Za-z0-9_-]{16,}", key):
        raise VadkitError(f"{KEY_VARIABLE}: needs 16 or more letters, digits, - or _. Unset it to get a random key.")
    return key


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class KeyCheck:
    """Serves an application below `/KEY/`, so that each of the page's relative addresses carries the key.

    A cookie would not do: browsers send it to every port of a host, and so to other users' servers.
    """

    def __init__(self, application: WSGIApplication, key: str, *, is_local: bool) -> None:
        self._application, self._key, self._is_local = application, key, is_local

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        return self._choose_answer(Request(environ))(environ, start_response)

    def _choose_answer(self, request: Request) -> WSGIApplication:
        if not self._is_from_own_page(request):
            return Response("vadkit review answers only its own page.", 403)
        if request.path == "/" and self._is_key(request.args.get("key", "")):
            return redirect(f"/{self._key}/", 303)
        first, _, rest = request.environ["PATH_INFO"].removeprefix("/").partition("/")
        if not self._is_key(first):
            return Response("The key is missing or out of date. Open the address that vadkit review printed.", 403)
        request.environ.update(SCRIPT_NAME=f"/{first}", PATH_INFO=f"/{rest}")
        return self._application

    def _is_key(self, text: str) -> bool:
        return hmac.compare_digest(text.encode(errors="replace"), self._key.encode())

    def _is_from_own_page(self, request: Request) -> bool:
        """The Host tells a name that was pointed at this machine, and the other headers tell another site's page."""
        headers = request.headers
        if self._is_local and not is_loopback(urlsplit(f"//{request.host}").hostname or ""):
            return False
        if "Origin" in headers and headers["Origin"].partition("://")[2] != headers.get("Host"):
            return False
        is_visit = request.method == "GET" and headers.get("Sec-Fetch-Dest") == "document"
        return is_visit or headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
