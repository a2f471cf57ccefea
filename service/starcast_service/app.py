"""The FastAPI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import Response

from starcast_core.errors import InputError, describe_faults
from starcast_service.direct_route import DirectDispatch
from starcast_service.middleware import RequestMiddleware
from starcast_service.routes import ROUTERS
from starcast_service.service import Service
from starcast_service.settings import Settings


def create_app(settings: Settings | None = None) -> FastAPI:
    """The app of one worker. By default its settings are read from the environment."""
    settings = settings or Settings()
    service = Service(settings)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Service]]:
        with service.following():
            yield {"service": service}

    app = FastAPI(
        title="Starcast",
        summary="What would this user rate this movie, and what should they watch next?",
        version=version("starcast"),
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers={HTTPException: _pass_on, RequestValidationError: _pass_on_invalid},
    )
    # `include_router` would have FastAPI handle the direct routes too.
    app.router.routes[:0] = [route for router in ROUTERS for route in router.routes]
    app.add_middleware(DirectDispatch, routes=app.router.routes)
    app.add_middleware(RequestMiddleware, settings=settings, metrics=service.metrics)
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=[origin.rstrip("/") for origin in settings.cors_origins],
            allow_methods=["*"],
            allow_headers=["authorization", "content-type", "x-request-id"],
        )
    return app


async def _pass_on(request: Request, error: HTTPException) -> Response:
    """Word FastAPI's own errors as ours are, and leave the answer to `RequestMiddleware`."""
    if error.detail in ("Not Found", "Method Not Allowed"):
        error.detail = (
            f"There is no route {request.method} {request.scope['path'][:100]}. See /docs."
        )
    if isinstance(error.__cause__, ValueError | RecursionError):  # From parsing the body.
        raise InputError("Invalid JSON: it is not UTF-8, or is too deep, or has too long a number.")
    raise error


async def _pass_on_invalid(request: Request, error: RequestValidationError) -> Response:
    first, *_ = faults = error.errors()
    if first["type"] == "json_invalid":
        raise InputError(f"Invalid JSON: {first['ctx']['error']}, at character {first['loc'][1]}")
    # Each place begins with "body", "query" or "path", which we name only if there is no more.
    raise InputError(describe_faults([f | {"loc": f["loc"][1:] or f["loc"]} for f in faults]))
