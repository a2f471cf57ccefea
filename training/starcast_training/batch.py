"""Predictions and lists for many users at once, as tables, through the engine that serves them."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from starcast_core.arrays import UNKNOWN, Ints
from starcast_core.data.times import NO_TIME
from starcast_core.progress import Progress, quietly
from starcast_core.serving.engine import Engine
from starcast_core.serving.listing import rank
from starcast_core.serving.profiles import UserProfile
from starcast_core.serving.requests import ListRequest
from starcast_training.compute.cluster import Threads
from starcast_training.ingest.reading.pairs import Pairs

_PREDICTIONS_AT_ONCE = 100_000
_ITEMS_AT_ONCE = 10_000
"""Rows in each table that is yielded, so that a large output needs little memory."""

_USERS_AT_ONCE = 256
"""Whose lists one thread makes in one call, which does not hold the GIL."""


def predictions(engine: Engine, pairs: Pairs, model: str | None) -> Iterator[pa.Table]:
    """Yield tables of `user_id, movie_id, rating, low, high`, in the order of the pairs."""
    user_ids = pairs.users.texts.to_numpy(zero_copy_only=False)
    user_rows = engine.run.users.rows(user_ids.tolist())
    movie_rows = engine.run.catalogue.vocabulary.rows(pairs.movies.texts.to_pylist())
    for start in range(0, len(pairs.times), _PREDICTIONS_AT_ONCE):
        block = slice(start, start + _PREDICTIONS_AT_ONCE)
        users, movies = pairs.users.codes[block], pairs.movies.codes[block]
        rows = user_rows[users], movie_rows[movies], pairs.times[block]
        intervals, _ = engine.predict_rows(user_ids[users].tolist(), *rows, model)
        ids = pairs.users.texts.take(users), pairs.movies.texts.take(movies)
        yield pa.table([*ids, *intervals.T], ["user_id", "movie_id", "rating", "low", "high"])


def lists(engine: Engine, request: ListRequest, progress: Progress = quietly) -> Iterator[pa.Table]:
    """Yield one table or more of `user_id, rank, movie_id, score, rating`, for every user."""
    catalogue, user_ids = engine.catalogue, list(engine.users.ids())
    movie_ids = pa.array(
        [*engine.run.catalogue.vocabulary.ids.tolist(), *catalogue.added], pa.string()
    )

    def table_of(block: list[str]) -> pa.Table:
        profiles = [engine.users.profile(user_id) for user_id in block]
        rows, scores, _ = rank(profiles, catalogue, request)[0]
        owners, places = (rows != UNKNOWN).nonzero()
        rows = rows[owners, places]
        return pa.table(
            {
                "user_id": pa.array(block, pa.string()).take(owners),
                "rank": request.offset + 1 + places,
                "movie_id": movie_ids.take(rows),
                "score": scores[owners, places].astype(np.float64),
                "rating": _ratings(engine, profiles, owners, catalogue.fitted_rows(rows)),
            }
        )

    size = min(_ITEMS_AT_ONCE // request.n + 1, _USERS_AT_ONCE)
    blocks = [user_ids[at : at + size] for at in range(0, max(len(user_ids), 1), size)]
    for done, table in enumerate(Threads().map(table_of, blocks)):
        progress("Making lists", done * size, len(user_ids))
        yield table


def _ratings(engine: Engine, profiles: list[UserProfile], owners: Ints, movies: Ints) -> pa.Array:
    """The predicted rating of each movie by `profiles[owner]`, or nulls if there is no model."""
    if not (name := engine.run.serving) or not profiles:
        return pa.nulls(len(movies), pa.float64())
    factors = np.array([profile.factors(name) for profile in profiles])
    users = np.array([profile.rater_row for profile in profiles])
    return pa.array(
        engine.run.models[name].ratings(factors[owners], users[owners], movies, NO_TIME)
    )
