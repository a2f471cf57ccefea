"""A user's own rating model, which is fitted and measured beside ours, and never stored."""

import copy
import time
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
import pyarrow as pa

from starcast_core.arrays import Floats
from starcast_core.errors import InputError
from starcast_training.dataset.loading import Dataset
from starcast_training.dataset.ratings import Split
from starcast_training.dataset.shards import Entries, Shard
from starcast_training.evaluation.held_out import COLUMNS, as_decimals, pairs_table
from starcast_training.models import RECIPES


@runtime_checkable
class OwnModel(Protocol):
    """Both take a pandas frame of `user_id`, `movie_id` and `timestamp`. Ids are text."""

    def fit(self, ratings: Any, /) -> object:
        """Learn from a frame that has `rating` too."""

    def predict(self, pairs: Any, /) -> Any:
        """A number for each row, in order, even where the fit never saw the user or the movie."""


def check_own_models(models: Mapping[str, object]) -> None:
    """Raise InputError unless this maps free names to objects with `fit` and `predict`."""
    if not isinstance(models, Mapping):
        raise InputError("Give own_models as a dict of name and model: {'mine': MyModel()}.")
    taken = {*COLUMNS, "ranker", "popular", *(recipe.name for recipe in RECIPES)}
    for name, model in models.items():
        if not isinstance(name, str) or not name or name in taken:
            raise InputError(f"{name!r} cannot name a model of your own. Choose another name.")
        if isinstance(model, type):
            raise InputError(f"Give {name} as an object, not a class: {model.__name__}().")
        if not isinstance(model, OwnModel):
            raise InputError(f"The model {name} needs the methods fit(ratings) and predict(pairs).")


class FittedOwnModel(NamedTuple):
    name: str
    model: OwnModel
    seconds: float

    def predict(self, pairs: pa.Table) -> Floats:
        """Its predictions, not yet clipped. Raises InputError unless each row gets a number."""
        given = self.model.predict(pairs.to_pandas())
        try:
            ratings = np.array(given, np.float64).reshape(len(pairs))
        except TypeError, ValueError:
            raise InputError(
                f"{self.name}.predict must return one number for each of {len(pairs):,} rows. "
                f"It returned {type(given).__name__}, of the shape {np.array(given, object).shape}."
            ) from None
        if len(bad := (~np.isfinite(ratings)).nonzero()[0]):
            user, movie = (pairs[name][bad[0]].as_py() for name in COLUMNS[:2])
            raise InputError(
                f"{self.name}.predict gave no finite number for {len(bad):,} of {len(pairs):,} "
                f"rows, such as user {user!r} and movie {movie!r}. Ids are text, and some are new "
                "to the fit: give those a default, such as the mean."
            )
        return ratings


def fit_own_models(
    models: Mapping[str, OwnModel], dataset: Dataset, split: Split
) -> list[FittedOwnModel]:
    """Fit a copy of each on what the split kept, so that no fold learns from another."""
    if not models:
        return []
    users, movies, values, times = Entries.join(list(split.kept.map_users(Shard.entries)))
    old_users, old_movies = ((own >= 0).nonzero()[0] for own in (split.user_rows, split.movie_rows))
    table = pairs_table(dataset, old_users[users], old_movies[movies], times)
    table, fitted = table.add_column(2, "rating", [as_decimals(values)]), []
    for name, model in models.items():
        fresh, frame, started = copy.deepcopy(model), table.to_pandas(), time.perf_counter()
        fresh.fit(frame)
        fitted.append(FittedOwnModel(name, fresh, time.perf_counter() - started))
    return fitted
