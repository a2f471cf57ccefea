"""One user as the engine sees them: their history and factors, with any live ratings."""

from collections.abc import Iterable, Mapping
from functools import cached_property

import numpy as np

from starcast_core.arrays import UNKNOWN, Floats, Ints
from starcast_core.data.changes import Rated
from starcast_core.data.history import History
from starcast_core.data.times import NO_TIME
from starcast_core.rating.model import DECIMALS
from starcast_core.runs.run import Run
from starcast_core.serving.live_catalogue import LiveCatalogue


class UserProfile:
    """A user who has no live ratings. `row` is their row in the run, or UNKNOWN."""

    def __init__(self, run: Run, row: int) -> None:
        self.run, self.row = run, row

    def is_known(self) -> bool:
        """Whether they have any rating."""
        return self.row != UNKNOWN

    def history(self) -> History:
        """Their ratings, with the run's rows for the movies."""
        return self.run.histories[self.row]

    def factors(self, model: str) -> Floats:
        """Their vector in the rating model of that name. Shape: (factors,)."""
        factors: Floats = self.run.models[model].scorer.user_factors[self.row]
        return factors

    def rated_rows(self, history: History, catalogue: LiveCatalogue) -> Ints:
        """The rows in `catalogue` of all that they have rated, given their `history()`."""
        return history.movies

    def ratings(self) -> list[tuple[str, float, int | None]]:
        """The movie id, rating and timestamp of each of their ratings."""
        ids, columns = self.run.catalogue.vocabulary.ids, self.run.histories[self.row]
        return [
            (ids[movie], round(rating, DECIMALS), None if when == NO_TIME else when)
            for movie, rating, when in zip(*(column.tolist() for column in columns), strict=True)
        ]

    def with_ratings(self, changes: Iterable[Rated]) -> "LiveUserProfile":
        """A new profile, with these ratings given or taken back."""
        return LiveUserProfile(self.run, self.row, {}, changes)


class LiveUserProfile(UserProfile):
    """A user with live ratings. `changes` has the latest change for each movie id.

    It is immutable, so that threads can share it. The history and factors are made on first use.
    """

    def __init__(
        self, run: Run, row: int, earlier: Mapping[str, Rated], changes: Iterable[Rated]
    ) -> None:
        super().__init__(run, row)
        self.changes = dict(earlier)
        for change in changes:
            self.changes.pop(change.movie_id, None)  # So that the order is that of arrival.
            self.changes[change.movie_id] = change
        self._factors: dict[str, Floats] = {}

    def is_known(self) -> bool:
        return len(self._history.movies) > 0

    def history(self) -> History:
        return self._history

    def factors(self, model: str) -> Floats:
        if model not in self._factors:
            scorer = self.run.models[model].scorer
            self._factors[model] = scorer.fold_in(self.row, super().history(), self._history)
        return self._factors[model]

    def rated_rows(self, history: History, catalogue: LiveCatalogue) -> Ints:
        if not self._unfitted_ids:
            return history.movies
        rows: Ints = np.append(history.movies, [catalogue.row(id_) for id_ in self._unfitted_ids])
        return rows.compress(rows != UNKNOWN)

    def ratings(self) -> list[tuple[str, float, int | None]]:
        kept = [rating for rating in super().ratings() if rating[0] not in self.changes]
        live = self.changes.values()
        return kept + [(c.movie_id, c.rating, c.timestamp) for c in live if c.rating is not None]

    def with_ratings(self, changes: Iterable[Rated]) -> "LiveUserProfile":
        return LiveUserProfile(self.run, self.row, self.changes, changes)

    @cached_property
    def _changed_rows(self) -> Ints:
        """The run's row for the movie of each of `changes`, or UNKNOWN."""
        return self.run.catalogue.vocabulary.rows(list(self.changes))

    @cached_property
    def _unfitted_ids(self) -> list[str]:
        """The movies that they have rated and the run does not have."""
        changes = zip(self.changes.values(), self._changed_rows.tolist(), strict=True)
        return [c.movie_id for c, row in changes if row == UNKNOWN and c.rating is not None]

    @cached_property
    def _history(self) -> History:
        """The run's history, less the movies that changed, plus the live ratings."""
        old, changes = super().history(), self.changes.values()
        is_replaced = np.zeros(len(self.run.catalogue) + 1, np.bool_)
        is_replaced[self._changed_rows] = True
        ratings = np.array([change.rating for change in changes], np.float32)  # None becomes NaN.
        live = (
            self._changed_rows,
            ratings,
            np.array([change.timestamp for change in changes], np.int64),
        )
        both = History._make(map(np.append, old, live))
        kept = np.concatenate([~is_replaced[old.movies], ~np.isnan(ratings)]).nonzero()[0]
        order = kept[both.times[kept].argsort(kind="stable")]
        return History._make(column[order] for column in both)
