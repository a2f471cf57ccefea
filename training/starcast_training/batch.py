"""Predictions and lists for many users at once, as tables, through the engine that serves them."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import pyarrow as pa

from starcast_core.arrays import Ints, starts_of
from starcast_core.data.times import NO_TIME
from starcast_core.progress import Progress, quietly
from starcast_core.serving.engine import Engine
from starcast_core.serving.profiles import UserProfile
from starcast_core.serving.requests import ListRequest
from starcast_training.ingest.reading.pairs import Pairs

_PREDICTIONS_AT_ONCE = 100_000
_ITEMS_AT_ONCE = 10_000
"""Rows in each table that is yielded, so that a large output needs little memory."""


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
    """Yield one table or more of `user_id, rank, movie_id, score, rating`, for every user.

    Users are ranked one by one, and their items' ratings are then predicted together.
    """
    catalogue = engine.catalogue
    movie_ids = pa.array(
        [*engine.run.catalogue.vocabulary.ids.tolist(), *catalogue.added], pa.string()
    )
    pending, done = engine.users.ids(), 0
    while (user_ids := list(islice(pending, _ITEMS_AT_ONCE // request.n + 1))) or not done:
        progress("Making lists", done, len(engine.run.users))
        done += len(user_ids) or 1
        profiles = [engine.users.profile(user_id) for user_id in user_ids]
        ranked = [engine.rank(profile, catalogue, request)[:2] for profile in profiles]
        lengths = np.array([len(rows) for rows, _ in ranked], int)
        owners = np.repeat(np.arange(len(profiles)), lengths)
        rows = np.concatenate([np.empty(0, int), *(rows for rows, _ in ranked)])
        yield pa.table(
            {
                "user_id": pa.array(user_ids, pa.string()).take(owners),
                "rank": request.offset + 1 + np.arange(len(rows)) - starts_of(lengths)[owners],
                "movie_id": movie_ids.take(rows),
                "score": np.concatenate([np.empty(0), *(scores for _, scores in ranked)]),
                "rating": _ratings(engine, profiles, owners, catalogue.fitted_rows(rows)),
            }
        )


def _ratings(engine: Engine, profiles: list[UserProfile], owners: Ints, movies: Ints) -> pa.Array:
    """The predicted rating of each movie by `profiles[owner]`, or nulls if there is no model."""
    if not (name := engine.run.serving) or not profiles:
        return pa.nulls(len(movies), pa.float64())
    factors = np.array([profile.factors(name) for profile in profiles])
    users = np.array([profile.rater_row for profile in profiles])
    return pa.array(
        engine.run.models[name].ratings(factors[owners], users[owners], movies, NO_TIME)
    )
