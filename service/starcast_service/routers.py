"""The two kinds of router. Use `stock_router`, unless you have measured the need for the other."""

from typing import Any

from fastapi import APIRouter
from fastapi.routing import APIRoute

from starcast_service.access import Access
from starcast_service.dependencies import CHECKS
from starcast_service.direct_route import DirectRoute
from starcast_service.replies import Problem

_ERRORS = {
    400: "The request is cut short or not valid HTTP, or its URL is over 64 KB.",
    401: "The key is missing or wrong.",
    403: "The key, host or origin is not allowed to do this.",
    404: "There is no such movie, rating or run.",
    409: "The run has no rating model, since it was trained on events alone.",
    413: "The body is too large.",
    415: "A write must be sent as application/json.",
    422: "The request is not valid.",
    429: "Too many writes are waiting.",
    503: "There is no run yet, or the database cannot be used.",
}


def stock_router(tag: str, access: Access) -> APIRouter:
    """A router of FastAPI's own routes, which need this access. /docs lists them under `tag`."""
    return _router(tag, access, APIRoute)


def direct_router(tag: str, access: Access = Access.READ) -> APIRouter:
    """A router of `DirectRoute`s. With full access, each must be JSON_ONLY."""
    return _router(tag, access, DirectRoute)


def _router(tag: str, access: Access, route_class: type[APIRoute]) -> APIRouter:
    errors: dict[int | str, dict[str, Any]] = {
        status: {"model": Problem, "description": text} for status, text in _ERRORS.items()
    }
    errors[400]["content"] = {"text/plain": {}}  # uvicorn answers these before we see them.
    return APIRouter(
        route_class=route_class,
        dependencies=CHECKS[access],
        tags=[tag],
        responses=errors,
        generate_unique_id_function=lambda route: route.name,
    )
