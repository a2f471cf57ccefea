"""Looking things up: movies, charts, similar movies and a user's own ratings."""

import numpy as np

from starcast_core.arrays import UNKNOWN, Floats
from starcast_core.catalogue import Movie
from starcast_core.errors import NotFoundError, UnavailableError
from starcast_core.serving.answers import MovieDetails, MovieList, ScoredMovie, UserRatings
from starcast_core.serving.engine import Engine
from starcast_core.serving.follower import Follower
from starcast_core.serving.requests import ChartRequest, Filter, SearchRequest
from starcast_core.serving.shelf import Shelf, described
from starcast_core.store import ratings
from starcast_core.times import NO_TIME


def weighted_rating(sums: Floats, counts: Floats, mean: float, m: float) -> Floats:
    """`v/(v+m) * R + m/(v+m) * C`, for `v` ratings whose mean is `R`, and the overall mean `C`."""
    weighted: Floats = mean + (sums - counts * mean) / np.maximum(counts + m, 1e-9)
    return weighted


def movie(engine: Engine, movie_id: str) -> MovieDetails:
    shelf = engine.shelf
    return _details(shelf, _row(shelf, movie_id))


def edited(follower: Follower, stored: Movie) -> MovieDetails:
    """A movie that has just been written, whether or not a run is there to count its ratings."""
    shelf = follower.loaded.engine.shelf if follower.loaded else None
    row = shelf.row(stored.movie_id) if shelf else UNKNOWN
    count, mean = _tally(shelf, row) if shelf and row != UNKNOWN else (0, None)
    return {**described(stored), "hidden": stored.hidden, "count": count, "mean": mean}


def ratings_of(follower: Follower, user_id: str) -> UserRatings:
    """From the store, which has imports that no run has seen, or from the run while it is away."""
    engine = follower.loaded.engine if follower.loaded else None
    try:
        found = ratings.ratings_of(follower.reachable_store(), user_id)
    except UnavailableError:
        if engine is None:
            raise
        found = engine.person(user_id).ratings()

    def title(movie_id: str) -> str | None:
        row = engine.shelf.row(movie_id) if engine else UNKNOWN
        return engine.shelf.describe(row)["title"] if engine and row != UNKNOWN else None

    found.sort(key=lambda rating: (-(NO_TIME if rating[2] is None else rating[2]), rating[0]))
    return {
        "user_id": user_id,
        "ratings": [
            {"movie_id": movie_id, "title": title(movie_id), "rating": rating, "timestamp": when}
            for movie_id, rating, when in found
        ],
    }


def search(engine: Engine, wanted: SearchRequest) -> MovieList:
    """The closest titles first and, among those, the most rated."""
    shelf, counts = engine.shelf, engine.run.movie_counts
    scores = shelf.extend(counts / (counts.max() + 1), 0)
    if wanted.q.strip():
        scores += shelf.title_scores(wanted.q)
    return _page(engine, shelf, scores, wanted)


def similar(engine: Engine, movie_id: str, wanted: Filter) -> MovieList:
    shelf = engine.shelf
    scores = engine.run.ranker.similar(_row(shelf, movie_id), shelf.newcomers)
    return _page(engine, shelf, scores, wanted)


def chart(engine: Engine, wanted: ChartRequest) -> MovieList:
    shelf, run = engine.shelf, engine.run
    m = run.much_rated if wanted.m is None else wanted.m
    scores = weighted_rating(run.movie_sums, run.movie_counts.astype(np.float64), run.mean, m)
    scores[run.movie_counts == 0] = -np.inf
    return _page(engine, shelf, shelf.extend(scores, -np.inf), wanted)


def _row(shelf: Shelf, movie_id: str) -> int:
    row = shelf.row(movie_id)
    if row == UNKNOWN:
        raise NotFoundError("There is no movie with that id.")
    return row


def _tally(shelf: Shelf, row: int) -> tuple[int, float | None]:
    count = shelf.run.movie_counts.item(row) if row < shelf.fitted else 0
    return count, round(shelf.run.movie_sums.item(row) / count, 5) if count else None


def _details(shelf: Shelf, row: int) -> MovieDetails:
    count, mean = _tally(shelf, row)
    return {**shelf.describe(row), "hidden": shelf.is_hidden(row), "count": count, "mean": mean}


def _page(engine: Engine, shelf: Shelf, scores: Floats, wanted: Filter) -> MovieList:
    items: list[ScoredMovie] = [
        {**_details(shelf, row), "score": round(scores.item(row), 5)}
        for row in shelf.select(scores, wanted).tolist()
    ]
    return {"run": engine.number, "items": items}
