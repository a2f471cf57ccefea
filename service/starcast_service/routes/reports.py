"""What training measured, and what runs earn with real users."""

import asyncio
from typing import Annotated, Any

from fastapi import Query
from pydantic import Field

from starcast_core.online.report import OnlineReport
from starcast_core.options import DEFAULT_M
from starcast_core.ranking.report import RankingReport
from starcast_core.rating.report import RmseReport
from starcast_core.runs import registry
from starcast_core.serving.fields import StrictModel
from starcast_service import analysis
from starcast_service.access import Access
from starcast_service.dependencies import TheService
from starcast_service.replies import JsonResponse
from starcast_service.routers import stock_router
from starcast_service.service import Service

router = stock_router("Reports", Access.READ)


class RunChoice(StrictModel):
    run: int | None = Field(None, ge=1, description="By default, the run being served.")


class Weighting(StrictModel):
    m: float = Field(DEFAULT_M, ge=0, le=1e9, description="The m of weighted ratings by year.")


async def _report(service: Service, name: str, run: int | None) -> dict[str, Any]:
    """The report of that name: the served run's from memory, or another's from the store."""
    served = service.follower.served
    if run is None or (served and run == served.engine.run_id):
        return service.follower.require_served().cached.reports[name]
    return await asyncio.to_thread(
        registry.report_of, service.follower.reachable_store(), name, run
    )


@router.get("/metrics/rmse", response_model=RmseReport)
async def rmse(service: TheService, query: Annotated[RunChoice, Query()]) -> JsonResponse:
    """Each rating model's error on held-out ratings, and how it was measured."""
    return JsonResponse(await _report(service, "rmse", query.run))


@router.get("/metrics/ranking", response_model=RankingReport)
async def ranking(service: TheService, query: Annotated[RunChoice, Query()]) -> JsonResponse:
    """The quality of lists, beside two baselines."""
    return JsonResponse(await _report(service, "ranking", query.run))


@router.get("/metrics/online", response_model=OnlineReport)
async def online(service: TheService) -> JsonResponse:
    """What each run's lists earn, on all workers and replicas, and the verdict of any trial."""
    return JsonResponse(await asyncio.to_thread(service.online.latest))


@router.get("/analysis", response_model=dict[str, Any])
async def everything(service: TheService, query: Annotated[Weighting, Query()]) -> JsonResponse:
    """All that the dashboard draws: the data, the models, and the kept runs."""
    return JsonResponse(await asyncio.to_thread(analysis.gather, service.follower, query.m))
