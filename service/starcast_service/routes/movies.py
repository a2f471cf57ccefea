"""The catalogue."""

from typing import Annotated

from fastapi import Query

from starcast_core.serving import browsing
from starcast_core.serving.answers import MovieDetails, MovieList
from starcast_core.serving.requests import ChartRequest, Filter, MovieEdit, SearchRequest
from starcast_core.store import movies
from starcast_service.access import Access
from starcast_service.dependencies import JSON_ONLY, PathId, TheService
from starcast_service.routers import direct_router, stock_router

router = direct_router("Movies")
writes = stock_router("Movies", Access.FULL)


@router.get("/movies")
async def search(service: TheService, query: Annotated[SearchRequest, Query()]) -> MovieList:
    """Find movies by title. Case, accents and the order of words do not matter."""
    return browsing.search(service.follower.engine, query)


@router.get("/movies/{movie_id}")
async def movie(service: TheService, movie_id: PathId) -> MovieDetails:
    """One movie, even if it is hidden."""
    return browsing.movie(service.follower.engine, movie_id)


@writes.put("/movies/{movie_id}", dependencies=[JSON_ONLY])
async def put_movie(service: TheService, movie_id: PathId, body: MovieEdit) -> MovieDetails:
    """Add, edit or hide a movie. A new one can be recommended at once, by its genres and year."""
    stored = await service.writer.run(movies.put, movie_id, body.model_dump(exclude_unset=True))
    return browsing.details_as_stored(service.follower, stored)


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
