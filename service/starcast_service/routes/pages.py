"""Pages and their files. They hold no data, so they need no key."""

import asyncio
import gzip
from functools import cache

from starlette.responses import HTMLResponse, Response
from xxhash import xxh3_64_hexdigest

from starcast_core.errors import NotFoundError
from starcast_service import pages
from starcast_service.access import Access
from starcast_service.lean import Sent, TheCaller, lean_router, needs
from starcast_service.routes.reports import Weighting

router = lean_router("Pages")
router.include_in_schema = False

_PUBLIC = needs(Access.PUBLIC)
_HEADERS = {
    "content-security-policy": pages.SERVED_POLICY,
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-cache",
}


@router.get("/", openapi_extra=_PUBLIC)
async def dashboard(caller: TheCaller, query: Weighting) -> Response:
    return HTMLResponse(pages.dashboard(needs_key=caller.status == 401), headers=_HEADERS)


@router.get("/docs", openapi_extra=_PUBLIC)
async def documentation() -> Response:
    return HTMLResponse(pages.documentation(), headers=_HEADERS)


@router.get("/static/{name}", openapi_extra=_PUBLIC)
async def static(name: str, sent: Sent) -> Response:
    packed = b"gzip" in sent.get(b"accept-encoding", b"")
    body, tag = await asyncio.to_thread(_load, name, packed)
    headers = _HEADERS | {"etag": tag, "vary": "accept-encoding"}
    if sent.get(b"if-none-match") == tag.encode():
        return Response(status_code=304, headers=headers)
    headers |= {"content-encoding": "gzip"} if packed else {}
    return Response(body, 200, headers, "text/css" if name.endswith(".css") else "text/javascript")


@cache
def _load(name: str, packed: bool) -> tuple[bytes, str]:
    path = pages.assets().get(name)
    if path is None:
        raise NotFoundError("There is no such file.")
    body = gzip.compress(path.read_bytes(), 4, mtime=0) if packed else path.read_bytes()
    return body, f'"{xxh3_64_hexdigest(body)}"'
