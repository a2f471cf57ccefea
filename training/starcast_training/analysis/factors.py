"""A rating model's biases and factors, labelled by id."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from starcast_core.arrays import Floats
from starcast_core.serving.engine import Engine

if TYPE_CHECKING:
    from pandas import DataFrame


class Factors(NamedTuple):
    """A rating is about `mean` + both `bias`es + the dot product of `factor_1`, `factor_2`, ..."""

    model: str
    mean: float
    users: DataFrame
    """By `user_id`."""
    movies: DataFrame
    """By `movie_id`, with each one's `title` first."""


def factor_tables(engine: Engine, model: str | None) -> tuple[str, dict[str, pa.Table]]:
    """The model's name, and tables of the "users" as they are now and of the run's "movies"."""
    name, fitted = engine.model(model)
    baseline, movie_factors = fitted.scorer.linear_part()
    user_ids = list(engine.users.ids())
    user_factors = np.array([engine.users.profile(id_).factors(name) for id_ in user_ids])
    user_factors = user_factors.reshape(len(user_ids), movie_factors.shape[1])
    is_bias = np.ptp(movie_factors, axis=0) == 0  # What is the same for every movie.
    users = _columns(
        user_factors[:, is_bias] @ movie_factors[0, is_bias], user_factors[:, ~is_bias]
    )
    movies = _columns(baseline[:-1] - engine.run.mean, movie_factors[:-1, ~is_bias])
    catalogue = engine.run.catalogue
    titles = [engine.catalogue.summary(row)["title"] for row in range(len(catalogue))]
    described = {
        "movie_id": catalogue.vocabulary.ids.tolist(),
        "title": pa.array(titles, pa.string()),
    }
    return name, {
        "users": pa.table({"user_id": pa.array(user_ids, pa.string())} | users),
        "movies": pa.table(described | movies),
    }


def factors_of(engine: Engine, model: str | None) -> Factors:
    """`factor_tables`, as frames."""
    name, tables = factor_tables(engine, model)
    users, movies = (own.to_pandas().set_index(own.column_names[0]) for own in tables.values())
    return Factors(name, engine.run.mean, users, movies)


def _columns(biases: Floats, factors: Floats) -> dict[str, Floats]:
    names = ["bias", *(f"factor_{number + 1}" for number in range(factors.shape[1]))]
    columns = np.column_stack([biases, factors]).astype(np.float64).round(6).T + 0.0
    return dict(zip(names, columns, strict=True))
