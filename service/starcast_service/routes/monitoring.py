"""Probes and Prometheus."""

import asyncio
from typing import TypedDict

from prometheus_client import CONTENT_TYPE_LATEST
from starlette.responses import PlainTextResponse, Response

from starcast_core.errors import UnavailableError
from starcast_core.runs.registry import NO_RUN
from starcast_service.access import Access
from starcast_service.dependencies import TheCaller, TheService
from starcast_service.routers import stock_router

probes = stock_router("Monitoring", Access.PUBLIC)
router = stock_router("Monitoring", Access.READ)


class Alive(TypedDict):
    status: str


class Ready(Alive):
    """`problem` says why this worker is not following the active run. It still answers."""

    run: int
    problem: str | None


@probes.get("/health/live")
async def live() -> Alive:
    """The process answers."""
    return {"status": "alive"}


@probes.get("/health/ready")
async def ready(service: TheService, caller: TheCaller) -> Ready:
    """A run is loaded. This stays 200 while the database is away, since reads go on."""
    served, problem = service.follower.served, service.follower.problem
    if problem and problem != NO_RUN and not caller.access:
        problem = "The store cannot be followed. Send a key, or see the log, for the cause."
    if served is None:
        raise UnavailableError(problem or NO_RUN)
    return {"status": "ready", "run": served.engine.run_id, "problem": problem}


@router.get("/metrics", response_class=PlainTextResponse)
async def prometheus(service: TheService) -> Response:
    """Metrics in Prometheus's text format, summed over this server's workers."""
    return Response(await asyncio.to_thread(service.metrics.render), media_type=CONTENT_TYPE_LATEST)
