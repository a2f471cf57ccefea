"""The catalogue."""

import asyncio
from typing import Annotated, cast

from fastapi import Query
from pydantic import ConfigDict, Field

from starcast_core.serving import browsing
from starcast_core.serving.answers import MovieList, WholeMovie
from starcast_core.serving.fields import StrictModel
from starcast_core.serving.requests import (
    MAX_MOVIES,
    ChartRequest,
    Filter,
    MovieEdit,
    PostedMovie,
    SearchRequest,
    edits_of,
)
from starcast_core.store import movies
from starcast_service.access import Access
from starcast_service.dependencies import JSON_ONLY, PathId, TheService
from starcast_service.routers import direct_router, stock_router
from starcast_service.routes.events import Stored

router = direct_router("Movies")
writes = stock_router("Movies", Access.FULL)
feed = direct_router("Movies", Access.FULL)


class NewMovies(StrictModel):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"movies": [{"movie_id": "dune", "attributes": {"price": 9.5}}]}]
        }
    )

    movies: list[PostedMovie] = Field(max_length=MAX_MOVIES)

    @staticmethod
    def from_bytes(body: bytes) -> bytes:
        """Leave the body for a thread to check, since that would hold up other requests."""
        return body


@router.get("/movies")
async def search(service: TheService, query: Annotated[SearchRequest, Query()]) -> MovieList:
    """Find movies by title. Case, accents, hyphens, the order of words and a typo do not matter."""
    return browsing.search(service.follower.engine, query)


@router.get("/movies/{movie_id}")
async def movie(service: TheService, movie_id: PathId) -> WholeMovie:
    """One movie, even if it is hidden."""
    return browsing.movie(service.follower.engine, movie_id)


@writes.put("/movies/{movie_id}", dependencies=[JSON_ONLY])
async def put_movie(service: TheService, movie_id: PathId, body: MovieEdit) -> WholeMovie:
    """Add, edit or hide a movie. A new one can be recommended at once, by its description.

    Imports leave the fields that this sets as they are.
    """
    stored = await service.writer.run(movies.put, movie_id, body.fields())
    return browsing.details_as_stored(service.follower, stored)


@feed.post("/movies", dependencies=[JSON_ONLY])
async def post_movies(service: TheService, body: NewMovies) -> Stored:
    """The same as a `PUT` of each movie, all or none."""
    checked = await asyncio.to_thread(NewMovies.model_validate_json, cast("bytes", body))
    edits = await asyncio.to_thread(edits_of, checked.movies)
    await service.writer.run(movies.put_many, edits, rows=len(edits))
    return {"stored": len(edits)}


@router.get("/movies/{movie_id}/similar")
async def similar(
    service: TheService, movie_id: PathId, query: Annotated[Filter, Query()]
) -> MovieList:
    """Movies that the same people like."""
    return browsing.similar(service.follower.engine, movie_id, query)


@router.get("/charts/top")
async def chart(service: TheService, query: Annotated[ChartRequest, Query()]) -> MovieList:
    """The best movies by weighted rating, `v/(v+m) * R + m/(v+m) * C`."""
    return browsing.chart(service.follower.engine, query)


@router.get("/charts/trending")
async def trending(service: TheService, query: Annotated[Filter, Query()]) -> MovieList:
    """The movies that the most users have turned to in the last few days, live events included."""
    return browsing.trending(service.follower.engine, query)
