"""Predictions and lists for many users at once, as tables, through the engine that serves them."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from starcast_core.arrays import UNKNOWN, Floats, Ints
from starcast_core.data.times import NO_TIME
from starcast_core.progress import Progress, quietly
from starcast_core.rating.model import CHANCE_LIKED, RATING
from starcast_core.serving.engine import Engine
from starcast_core.serving.listing import rank
from starcast_core.serving.profiles import UserProfile, raters_of
from starcast_core.serving.requests import ListRequest
from starcast_training.compute.cluster import Threads
from starcast_training.ingest.reading.pairs import Pairs

_PREDICTIONS_AT_ONCE = 100_000
_ITEMS_AT_ONCE = 10_000
"""Rows in each table that is yielded, so that a large output needs little memory."""

_PAIRS_LOOKED_UP = 200

_USERS_AT_ONCE = 256
"""Whose lists one thread makes in one call, which does not hold the GIL."""


def predictions(engine: Engine, pairs: Pairs, model: str | None) -> Iterator[pa.Table]:
    """Yield tables of `user_id, movie_id, rating, low, high, chance_liked`, in the pairs' order."""
    user_ids = pairs.users.texts.to_numpy(zero_copy_only=False)
    user_rows = engine.run.users.rows(user_ids.tolist())
    movie_rows = engine.run.catalogue.vocabulary.rows(pairs.movies.texts.to_pylist())
    for start in range(0, len(pairs.times), _PREDICTIONS_AT_ONCE):
        block = slice(start, start + _PREDICTIONS_AT_ONCE)
        users, movies = pairs.users.codes[block], pairs.movies.codes[block]
        rows = user_rows[users], movie_rows[movies], pairs.times[block]
        answers, _ = engine.predict_rows(user_ids[users].tolist(), *rows, model)
        ids = pairs.users.texts.take(users), pairs.movies.texts.take(movies)
        names = ["user_id", "movie_id", "rating", "low", "high", "chance_liked"]
        yield pa.table([*ids, *map(_column, answers.T)], names)


def caution_for(engine: Engine, pairs: Pairs) -> str | None:
    """What to tell someone who seems about to measure the served fit on ratings that it saw."""
    if not pairs.has_ratings:
        return None
    sample, run = slice(None, None, len(pairs) // _PAIRS_LOOKED_UP + 1), engine.run
    user_ids, movie_ids = (
        own.texts.take(own.codes[sample]).to_pylist() for own in (pairs.users, pairs.movies)
    )
    rows = zip(run.users.rows(user_ids), run.catalogue.vocabulary.rows(movie_ids), strict=True)
    if 2 * sum(movie in run.histories[user].movies for user, movie in rows) <= len(user_ids):
        return None
    return (
        "The served fit has seen most of these ratings, so its error on them is too good to be "
        "true. For honest predictions, use `evaluate` or `train --predictions FILE`; in Python, "
        "evaluate() or held_out_predictions()."
    )


def lists(engine: Engine, request: ListRequest, progress: Progress = quietly) -> Iterator[pa.Table]:
    """Yield one table or more of `user_id, rank, movie_id, score, rating, chance_liked`."""
    catalogue, user_ids = engine.catalogue, list(engine.users.ids())
    movie_ids = pa.array(
        [*engine.run.catalogue.vocabulary.ids.tolist(), *catalogue.added], pa.string()
    )

    def table_of(block: list[str]) -> pa.Table:
        profiles = [engine.users.profile(user_id) for user_id in block]
        rows, scores, _ = rank(profiles, catalogue, request)[0]
        owners, places = (rows != UNKNOWN).nonzero()
        rows = rows[owners, places]
        answers = _answers(engine, profiles, owners, catalogue.fitted_rows(rows))
        return pa.table(
            {
                "user_id": pa.array(block, pa.string()).take(owners),
                "rank": request.offset + 1 + places,
                "movie_id": movie_ids.take(rows),
                "score": scores[owners, places].astype(np.float64),
                "rating": _column(answers[:, RATING]),
                "chance_liked": _column(answers[:, CHANCE_LIKED]),
            }
        )

    size = min(_ITEMS_AT_ONCE // request.n + 1, _USERS_AT_ONCE)
    blocks = [user_ids[at : at + size] for at in range(0, max(len(user_ids), 1), size)]
    for done, table in enumerate(Threads().map(table_of, blocks)):
        progress("Making lists", done * size, len(user_ids))
        yield table


def _answers(engine: Engine, profiles: list[UserProfile], owners: Ints, movies: Ints) -> Floats:
    """`Model.answers` for each movie and `profiles[owner]`, or NaN if there is no model."""
    if not (name := engine.run.serving) or not profiles:
        return np.full((len(movies), 4), np.nan)
    return engine.run.models[name].answers(raters_of(profiles, owners, name), movies, NO_TIME)


def _column(values: Floats) -> pa.Array:
    """With null for NaN."""
    return pa.array(values, mask=np.isnan(values))
