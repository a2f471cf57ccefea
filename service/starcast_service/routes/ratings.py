"""Live ratings: post, read and undo."""

import asyncio
from typing import TypedDict

from pydantic import ConfigDict, Field

from starcast_core.serving import browsing
from starcast_core.serving.answers import UserRatings
from starcast_core.serving.fields import StrictModel
from starcast_core.serving.requests import MAX_RATINGS, PostedRating
from starcast_core.store import ratings
from starcast_service.access import Access
from starcast_service.dependencies import JSON_ONLY, PathId, TheService
from starcast_service.replies import JsonResponse
from starcast_service.routers import stock_router

router = stock_router("Ratings", Access.FULL)


class Posting(StrictModel):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"ratings": [{"user_id": "ada", "movie_id": "260", "rating": 5}]}]
        }
    )

    ratings: list[PostedRating] = Field(max_length=MAX_RATINGS)


class Posted(TypedDict):
    """A rating is superseded if the store has a later one of that pair, or a later deletion."""

    stored: int
    superseded: int


class Deleted(TypedDict):
    deleted: int


@router.post("/ratings", dependencies=[JSON_ONLY])
async def post_ratings(service: TheService, body: Posting) -> Posted:
    """Store ratings, all or none. They are durable, and count in answers, once this returns."""
    is_stored = await service.writer.post([ratings.NewRating(**given) for given in body.ratings])
    return {"stored": sum(is_stored), "superseded": len(is_stored) - sum(is_stored)}


@router.get("/users/{user_id}/ratings", response_model=UserRatings)
async def user_ratings(service: TheService, user_id: PathId) -> JsonResponse:
    """All that a user has rated."""
    return JsonResponse(await asyncio.to_thread(browsing.ratings_of, service.follower, user_id))


@router.delete("/users/{user_id}/ratings/{movie_id}")
async def undo_rating(service: TheService, user_id: PathId, movie_id: PathId) -> Deleted:
    """Take one rating back. Importing an older file does not restore it."""
    await service.writer.run(ratings.undo, user_id, movie_id)
    return {"deleted": 1}
