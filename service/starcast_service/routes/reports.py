"""What training measured."""

import asyncio
from typing import Annotated, Any

from fastapi import Query
from pydantic import Field

from starcast_core.options import DEFAULT_M
from starcast_core.ranking import RankingReport
from starcast_core.reports import RmseReport
from starcast_core.serving.fields import Checked
from starcast_core.store import runs
from starcast_service import analysis
from starcast_service.lean import TheService, lean_router
from starcast_service.state import Service

router = lean_router("Reports")


class Which(Checked):
    run: int | None = Field(None, ge=1, description="By default, the run being served.")


class Weighting(Checked):
    m: float = Field(DEFAULT_M, ge=0, le=1e9, description="The m of weighted ratings by year.")


async def _report(service: Service, name: str, run: int | None) -> dict[str, Any]:
    loaded = service.follower.loaded
    if run is None or (loaded and run == loaded.engine.number):
        return service.follower.require().cached.reports[name]
    return await asyncio.to_thread(runs.report, service.follower.reachable_store(), name, run)


@router.get("/metrics/rmse", response_model=RmseReport)
async def rmse(service: TheService, query: Annotated[Which, Query()]) -> Any:
    """Each rating model's error on held-out ratings, and how it was measured."""
    return await _report(service, "rmse", query.run)


@router.get("/metrics/ranking", response_model=RankingReport)
async def ranking(service: TheService, query: Annotated[Which, Query()]) -> Any:
    """The quality of lists, beside two baselines."""
    return await _report(service, "ranking", query.run)


@router.get("/analysis")
async def everything(service: TheService, query: Annotated[Weighting, Query()]) -> dict[str, Any]:
    """All that the dashboard draws: the data, the models, and the kept runs."""
    return await asyncio.to_thread(analysis.gather, service.follower, query.m)
