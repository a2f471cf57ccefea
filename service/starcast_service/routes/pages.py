"""Pages and their files. They hold no data, so they need no key."""

from typing import Annotated

from fastapi import Query
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.responses import HTMLResponse
from starlette.routing import Route

from starcast_service import pages
from starcast_service.access import Access
from starcast_service.dependencies import TheCaller
from starcast_service.routers import stock_router
from starcast_service.routes.reports import Weighting

_GZIP = Middleware(GZipMiddleware, compresslevel=1, thread_minimum_size=8192)
"""Plotly is 5 MB, and is compressed for each download: quickly, and off the event loop."""

router = stock_router("Pages", Access.PUBLIC)
router.include_in_schema = False
router.routes.append(Route("/static/{name}", pages.ASSETS, methods=["GET"], middleware=[_GZIP]))


@router.get("/")
async def dashboard(caller: TheCaller, query: Annotated[Weighting, Query()]) -> HTMLResponse:
    """Its script reads `m` from the page's address, and asks for a key if one is needed."""
    return HTMLResponse(pages.dashboard(needs_key=caller.status == 401), headers=pages.HEADERS)


@router.get("/docs")
async def documentation() -> HTMLResponse:
    return HTMLResponse(pages.documentation(), headers=pages.HEADERS)
