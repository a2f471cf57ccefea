"""Held-out ratings by id, beside what each model predicted for them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from starcast_core.arrays import Floats, Ints
from starcast_core.data.times import NO_TIME
from starcast_core.rating.model import DECIMALS
from starcast_training.dataset.loading import Dataset
from starcast_training.dataset.ratings import Split
from starcast_training.schema import SCHEMA

COLUMNS = "user_id", "movie_id", "timestamp", "fold", "actual"
"""Of `HeldOutPredictions.table`. A column for each model follows."""


def pairs_table(dataset: Dataset, users: Ints, movies: Ints, times: Ints) -> pa.Table:
    """A table of `user_id, movie_id, timestamp`, from rows of the dataset."""
    movie_ids = dataset.ratings.catalogue.vocabulary.ids.tolist()
    return pa.table(
        {
            "user_id": pa.array(dataset.user_ids, pa.string()).take(users),
            "movie_id": pa.array(movie_ids, pa.string()).take(movies),
            "timestamp": pa.array(times, mask=times == NO_TIME),
        }
    )


def held_out_pairs(dataset: Dataset, split: Split, test: pa.Table | None) -> pa.Table:
    """`pairs_table` for a split. If that holds out a `test` table, the ids are its own."""
    if test is not None:
        return test.select(COLUMNS[:3]).cast(pa.schema(SCHEMA.field(own) for own in COLUMNS[:3]))
    return pairs_table(dataset, split.held_out.user_groups, split.held_movies, split.held_out.times)


class HeldOutPredictions(NamedTuple):
    """Of one split: its `held_out_pairs`, their ratings, and by name each model's predictions."""

    pairs: pa.Table
    actual: Floats
    predicted: Mapping[str, Floats]

    def table(self, fold: int = 1) -> pa.Table:
        ratings = (as_decimals(own) for own in (self.actual, *self.predicted.values()))
        columns = [*self.pairs.columns, np.full(len(self.pairs), fold), *ratings]
        return pa.table(columns, [*COLUMNS, *self.predicted])


def as_decimals(ratings: Floats) -> Floats:
    """As float64, without the stray digits of float32."""
    return ratings.astype(np.float64).round(DECIMALS)
