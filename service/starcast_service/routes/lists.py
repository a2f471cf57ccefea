"""Recommendations."""

from typing import Annotated

from fastapi import Query

from starcast_core.serving.answers import Recommendations
from starcast_core.serving.requests import ListRequest, VisitorRequest
from starcast_service.access import Access
from starcast_service.dependencies import PathId, TheCaller, TheService
from starcast_service.routers import direct_router

router = direct_router("Recommendations")


@router.get("/users/{user_id}/recommendations")
async def recommend(
    service: TheService, caller: TheCaller, user_id: PathId, query: Annotated[ListRequest, Query()]
) -> Recommendations:
    """What should this user watch next? An unknown user gets what is popular and well liked now.

    `explain` shows the user's own ratings and events, so a read key cannot ask for it.
    """
    if query.explain:
        caller.require(Access.FULL)
    answer = service.follower.engine.recommend(user_id, query)
    service.metrics.add(lookups=1, unknown_users=not answer["user_known"])
    return answer


@router.post("/recommendations")
async def recommend_to_visitor(service: TheService, body: VisitorRequest) -> Recommendations:
    """A list for a visitor who has no id. Nothing is stored."""
    return service.follower.engine.recommend_to_visitor(body)
