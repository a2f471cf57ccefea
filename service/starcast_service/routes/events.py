"""Events: post and read."""

import asyncio
from typing import Annotated, TypedDict

from fastapi import Query
from pydantic import ConfigDict, Field

from starcast_core.serving import browsing
from starcast_core.serving.answers import UserEvents
from starcast_core.serving.fields import StrictModel
from starcast_core.serving.requests import MAX_EVENTS, EventsPage, PostedEvent
from starcast_service.access import Access
from starcast_service.dependencies import JSON_ONLY, PathId, TheService
from starcast_service.routers import direct_router, stock_router

stream = direct_router("Events", Access.FULL)
router = stock_router("Events", Access.FULL)


class NewEvents(StrictModel):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"events": [{"user_id": "ada", "movie_id": "260", "event": "view"}]}]
        }
    )

    events: list[PostedEvent] = Field(max_length=MAX_EVENTS)


class Stored(TypedDict):
    stored: int


@stream.post("/events", dependencies=[JSON_ONLY])
async def post_events(service: TheService, body: NewEvents) -> Stored:
    """Store events, all or none. They are durable, and count in lists, once this returns.

    An event is known by its user, movie, kind and timestamp, so a dated one is safe to repeat.
    """
    return {"stored": await service.writer.record(body.events)}


@router.get("/users/{user_id}/events")
async def user_events(
    service: TheService, user_id: PathId, query: Annotated[EventsPage, Query()]
) -> UserEvents:
    """A page of a user's events, latest first."""
    return await asyncio.to_thread(browsing.events_of, service.follower, user_id, query)
