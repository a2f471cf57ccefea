"""The FastAPI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI, Request
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import Response

from starcast_service.gate import Gate
from starcast_service.routes import ROUTERS
from starcast_service.settings import Settings
from starcast_service.state import Service


def create_app(settings: Settings | None = None) -> FastAPI:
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
        exception_handlers={HTTPException: _pass_to_gate},
    )
    app.router.routes[:0] = [route for router in ROUTERS for route in router.routes]
    app.openapi()["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    app.add_middleware(Gate, settings=settings, metrics=service.metrics)
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=[origin.rstrip("/") for origin in settings.cors_origins],
            allow_methods=["*"],
            allow_headers=["authorization", "content-type", "x-request-id"],
        )
    return app


async def _pass_to_gate(request: Request, error: HTTPException) -> Response:
    if error.detail in ("Not Found", "Method Not Allowed"):
        error.detail = (
            f"There is no route {request.method} {request.scope['path'][:100]}. See /docs."
        )
    raise error
