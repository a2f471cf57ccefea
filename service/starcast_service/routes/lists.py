"""Recommendations."""

from collections.abc import Iterable
from typing import Annotated

from fastapi import Query

from starcast_core.serving.answers import Page, Recommendations
from starcast_core.serving.requests import (
    ListOptions,
    ListRequest,
    PageRequest,
    VisitorPageRequest,
    VisitorRequest,
)
from starcast_service.access import Access, Caller
from starcast_service.dependencies import PathId, TheCaller, TheService
from starcast_service.routers import direct_router
from starcast_service.service import Service

router = direct_router("Recommendations")


@router.get("/users/{user_id}/recommendations")
async def recommend(
    service: TheService, caller: TheCaller, user_id: PathId, query: Annotated[ListOptions, Query()]
) -> Recommendations:
    """What should this user watch next? An unknown user gets what is popular and well liked now.

    `explain` shows the user's own ratings and events, so a read key cannot ask for it.
    """
    _check_key(caller, [query])
    return _counted(service, service.follower.sides.recommend(user_id, query))


@router.post("/users/{user_id}/recommendations")
async def recommend_by_rules(
    service: TheService, caller: TheCaller, user_id: PathId, body: ListRequest
) -> Recommendations:
    """The same, with rules on any attribute, or for a product page or a basket."""
    _check_key(caller, [body])
    return _counted(service, service.follower.sides.recommend(user_id, body))


@router.post("/users/{user_id}/page")
async def page(service: TheService, caller: TheCaller, user_id: PathId, body: PageRequest) -> Page:
    """Several lists, each with its own source and rules. No movie is in two of them."""
    _check_key(caller, body.rows)
    answer = service.follower.sides.page(user_id, body.rows)
    _counted(service, answer["rows"][0])
    return answer


@router.post("/recommendations")
async def recommend_to_visitor(service: TheService, body: VisitorRequest) -> Recommendations:
    """A list for a visitor who has no id. Nothing of theirs is stored."""
    return service.follower.sides.recommend_to_visitor(body)


@router.post("/page")
async def page_for_visitor(service: TheService, body: VisitorPageRequest) -> Page:
    """Several lists for a visitor who has no id. Nothing of theirs is stored."""
    return service.follower.sides.page_for_visitor(body, body.rows)


def _check_key(caller: Caller, requests: Iterable[ListOptions]) -> None:
    for request in requests:
        if request.explain:
            caller.require(Access.FULL)


def _counted(service: Service, answer: Recommendations) -> Recommendations:
    service.metrics.add(lookups=1, unknown_users=not answer["user_known"])
    return answer
