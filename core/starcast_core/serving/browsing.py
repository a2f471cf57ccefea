"""Looking things up: movies, charts, similar movies and a user's own ratings and events."""

import numpy as np

from starcast_core.arrays import UNKNOWN, Floats, Ints
from starcast_core.data.times import NO_TIME
from starcast_core.data.title_search import Query
from starcast_core.errors import NotFoundError, UnavailableError
from starcast_core.ranking.queries import listed
from starcast_core.ranking.selection import Selection
from starcast_core.ranking.top_n import top_n
from starcast_core.rating.model import DECIMALS
from starcast_core.serving.answers import (
    MovieDetails,
    MovieList,
    ScoredMovie,
    UserEvents,
    UserRatings,
    WholeMovie,
)
from starcast_core.serving.engine import Engine
from starcast_core.serving.follower import Follower
from starcast_core.serving.lists.charts import top_scores
from starcast_core.serving.lists.rankings import query_of_movies
from starcast_core.serving.live_catalogue import LiveCatalogue, summary_of
from starcast_core.serving.requests import ChartRequest, EventsPage, Filter, SearchRequest
from starcast_core.serving.rules import Rules
from starcast_core.store import events, ratings
from starcast_core.store.movies import StoredMovie

_TRENDING = Rules(source="trending")


def movie(engine: Engine, movie_id: str) -> WholeMovie:
    """A movie's details and attributes, even if it is hidden. Raises NotFoundError."""
    catalogue = engine.catalogue
    row = _require_row(catalogue, movie_id)
    return {**_details(catalogue, row), "attributes": catalogue.attributes[row]}


def details_as_stored(follower: Follower, stored: StoredMovie) -> WholeMovie:
    """The details of a movie that has just been written. It works with no run loaded too."""
    catalogue = follower.served.engine.catalogue if follower.served else None
    row = catalogue.row(stored.movie.movie_id) if catalogue else UNKNOWN
    count, mean = _count_and_mean(catalogue, row) if catalogue and row != UNKNOWN else (0, None)
    return {
        **summary_of(stored.movie),
        "hidden": stored.movie.hidden,
        "count": count,
        "mean": mean,
        "attributes": stored.attributes,
    }


def ratings_of(follower: Follower, user_id: str) -> UserRatings:
    """A user's ratings, latest first.

    They come from the store, which has imports that no run has seen. While the store cannot be
    reached, they come from the run.
    """
    engine = follower.served.engine if follower.served else None
    try:
        found = ratings.ratings_of(follower.reachable_store(), user_id)
    except UnavailableError:
        if engine is None:
            raise
        found = engine.users.profile(user_id).ratings()
    found.sort(key=lambda rating: (-(NO_TIME if rating[2] is None else rating[2]), rating[0]))
    return {
        "user_id": user_id,
        "ratings": [
            {"movie_id": id_, "title": _title(follower, id_), "rating": rating, "timestamp": when}
            for id_, rating, when in found
        ],
    }


def events_of(follower: Follower, user_id: str, page: EventsPage) -> UserEvents:
    """A page of a user's events, latest first. They come from the store."""
    found = events.events_of(follower.reachable_store(), user_id, page.n, page.offset)
    return {
        "user_id": user_id,
        "events": [
            {
                "movie_id": own.movie_id,
                "title": _title(follower, own.movie_id),
                "event": own.event,
                "timestamp": None if own.timestamp == NO_TIME else own.timestamp,
                "value": own.value,
                "list_id": own.list_id,
            }
            for own in found
        ],
    }


def search(engine: Engine, request: SearchRequest) -> MovieList:
    """Movies by title: the closest matches first and, among those, the most popular.

    Only if no title matches as the query stands is it taken to have mistakes.
    """
    selector, counts = engine.selector, engine.run.movie_users
    catalogue, selection = selector.catalogue, selector.selection(request)
    scores = catalogue.extend(counts / (counts.max() + 1), 0)
    if request.q.strip():
        matches = catalogue.title_scores(Query.of(request.q))
        if not np.isfinite(matches).any(where=selection.passes):
            matches = catalogue.title_scores(Query.of(request.q, is_lenient=True))
        scores += matches
    return _best(engine, catalogue, scores, selection, request)


def similar(engine: Engine, movie_id: str, request: Filter) -> MovieList:
    """The movies most like this one. Raises NotFoundError."""
    selector = engine.selector
    catalogue, selection = selector.catalogue, selector.selection(request)
    query = query_of_movies(np.array([_require_row(catalogue, movie_id)]))
    (rows,), (scores,), _ = catalogue.lister().lists(query, selection, request.n, request.offset)
    rows = listed(rows)
    return _movie_list(engine, catalogue, rows, scores[: len(rows)])


def chart(engine: Engine, request: ChartRequest) -> MovieList:
    """The movies with the highest `top_scores`."""
    selector = engine.selector
    scores = selector.catalogue.extend(top_scores(engine.run, request.m), -np.inf)
    return _best(engine, selector.catalogue, scores, selector.selection(request), request)


def trending(engine: Engine, request: Filter) -> MovieList:
    """The movies that the most users have turned to of late. See `Charts.trending`."""
    selector = engine.selector
    catalogue, selection = selector.catalogue, selector.selection(request, _TRENDING)
    rows = catalogue.lister().in_order(selection, request.n, request.offset)
    scores = selector.charts.trending(catalogue).scores[rows]
    return _movie_list(engine, catalogue, rows[scores > 0], scores[scores > 0])


def _title(follower: Follower, movie_id: str) -> str | None:
    catalogue = served.engine.catalogue if (served := follower.served) else None
    row = catalogue.row(movie_id) if catalogue else UNKNOWN
    return catalogue.summary(row)["title"] if catalogue and row != UNKNOWN else None


def _require_row(catalogue: LiveCatalogue, movie_id: str) -> int:
    row = catalogue.row(movie_id)
    if row == UNKNOWN:
        raise NotFoundError("There is no movie with that id.")
    return row


def _count_and_mean(catalogue: LiveCatalogue, row: int) -> tuple[int, float | None]:
    """Of the movie's ratings that the run was trained on."""
    count = catalogue.run.movie_counts.item(row) if row < catalogue.n_fitted else 0
    return count, round(catalogue.run.movie_sums.item(row) / count, DECIMALS) if count else None


def _details(catalogue: LiveCatalogue, row: int) -> MovieDetails:
    count, mean = _count_and_mean(catalogue, row)
    return {
        **catalogue.summary(row),
        "hidden": catalogue.hidden.item(row),
        "count": count,
        "mean": mean,
    }


def _best(
    engine: Engine, catalogue: LiveCatalogue, scores: Floats, selection: Selection, page: Filter
) -> MovieList:
    """A page of the selected movies by their `scores`, which has one a row, and is overwritten."""
    if len(selection.order) < len(scores):
        scores[~selection.passes] = -np.inf
    scores[selection.excluded] = -np.inf
    rows = top_n(scores, page.offset + page.n)[page.offset :]
    return _movie_list(engine, catalogue, rows, scores[rows])


def _movie_list(engine: Engine, catalogue: LiveCatalogue, rows: Ints, scores: Floats) -> MovieList:
    items: list[ScoredMovie] = [
        {**_details(catalogue, row), "score": round(score, DECIMALS)}
        for row, score in zip(rows.tolist(), scores.tolist(), strict=True)
    ]
    return {"run": engine.run_id, "items": items}
