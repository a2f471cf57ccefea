"""Who may call what: keys, and checks that keep web pages and proxies from a keyless service."""

import hmac
import re
from enum import IntEnum
from hashlib import sha256
from typing import NamedTuple

from starlette.exceptions import HTTPException
from starlette.types import Scope

from starcast_service.settings import Settings, is_loopback

SAFE_METHODS = frozenset({"GET", "HEAD", "OPTIONS"})


class Access(IntEnum):
    """What a caller may do, or a route needs. Each level includes those before it."""

    PUBLIC = 0
    READ = 1
    FULL = 2


class Caller(NamedTuple):
    """What a caller may do, and the status and message that they get if they ask for more."""

    access: Access
    status: int = 403
    refusal: str = ""

    def require(self, needed: Access) -> None:
        """Raise HTTPException unless the caller has this level of access."""
        if self.access < needed:
            headers = {"WWW-Authenticate": "Bearer"} if self.status == 401 else None
            raise HTTPException(self.status, self.refusal, headers)


_TRUSTED = Caller(Access.FULL)
_READER = Caller(Access.READ, 403, "A read key cannot write, erase or see a user's own data.")
_WITHOUT_KEY = Caller(
    Access.PUBLIC, 401, "Send a valid key, as the header `Authorization: Bearer KEY`."
)
_PROXIED = Caller(
    Access.PUBLIC, 403, "This came through a proxy. To serve behind one, set STARCAST_API_KEYS."
)
_PERHAPS_PROXIED = Caller(
    Access.READ,
    403,
    "This came as HTTP/1.0, as from a proxy. To allow it behind one, set STARCAST_API_KEYS.",
)
_PROXY_HEADER = re.compile(rb"forwarded|x-forwarded-.*|x-real-ip|via")


class AccessControl:
    """Tells who each caller is: by their key or, if no keys are set, by where they call from."""

    def __init__(self, settings: Settings) -> None:
        grants = (settings.read_keys, _READER), (settings.api_keys, _TRUSTED)
        self._keys = [(sha256(k.encode()).digest(), who) for keys, who in grants for k in keys]
        self._hosts = {host.lower() for host in settings.allowed_hosts}
        self._origins = {origin.rstrip("/").encode() for origin in settings.cors_origins}
        self._any_client = settings.published_on_loopback

    def admit(self, scope: Scope, headers: dict[bytes, bytes]) -> Caller:
        """The caller of this request. Raises HTTPException if they may not even ask."""
        if self._hosts or not self._keys:
            self._check_host(headers.get(b"host", b"localhost").decode("latin-1"))
        if self._keys:
            return self._holder_of(headers.get(b"authorization", b""))
        client = scope.get("client")
        if not (self._any_client or client is None or is_loopback(client[0])):
            raise HTTPException(403, "With no STARCAST_API_KEYS, we answer only on loopback.")
        if scope["method"] not in SAFE_METHODS and self._is_cross_site(headers):
            raise HTTPException(403, "This origin is not in STARCAST_CORS_ORIGINS.")
        if any(map(_PROXY_HEADER.fullmatch, headers)):  # A proxy makes anyone look local.
            return _PROXIED
        return _PERHAPS_PROXIED if scope["http_version"] == "1.0" else _TRUSTED

    def _holder_of(self, authorization: bytes) -> Caller:
        """Who has the key in this header. We compare digests, so that timing reveals no key."""
        scheme, _, key = authorization.partition(b" ")
        digest, caller = sha256(key.strip()).digest(), _WITHOUT_KEY
        for known, holder in self._keys:
            if hmac.compare_digest(digest, known):
                caller = holder
        return caller if scheme.lower() == b"bearer" else _WITHOUT_KEY

    def _check_host(self, header: str) -> None:
        name, colon, port = header.lower().rpartition(":")
        host = name if colon and port.isdecimal() else header.lower()
        if not (is_loopback(host) or host in self._hosts):
            raise HTTPException(
                403, "The Host header is not loopback or in STARCAST_ALLOWED_HOSTS."
            )

    def _is_cross_site(self, headers: dict[bytes, bytes]) -> bool:
        """Whether a browser sent this for another site's page, which is not allowed to call us."""
        origin = headers.get(b"origin")
        if origin is None:
            return headers.get(b"sec-fetch-site", b"none") not in (b"none", b"same-origin")
        return origin not in self._origins and origin.partition(b"://")[2] != headers.get(b"host")
