"""`Bayesian`, corrected by a network that sees what the user made of similar movies."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self

from starcast_core.arrays import Floats, Ints, Rows
from starcast_core.data.history import EventHistories, Histories
from starcast_core.data.scale import Scale
from starcast_core.data.user_arrays import UserArray
from starcast_core.network import Network
from starcast_core.rating.bayesian import Bayesian
from starcast_core.rating.scorer import Forecast, Raters

if TYPE_CHECKING:
    from starcast_core.rating.forecaster import Forecaster

SIMILARITIES = 5
"""The ways in which a movie can be near another. Training's `stacked/neighbours.py` has them."""

ROOT_OF_ONE = 127
"""In `Neighbours.roots`."""

NO_NEIGHBOUR = -2
"""Fills the rest of a short list. No history holds it, as one may hold UNKNOWN."""

MAX_HISTORY = 3000
"""Only so many of a user's ratings are read, and as many of their events: the latest."""


class Neighbours(NamedTuple):
    """A list of the nearest movies to each. A list has from 4 to 256 places."""

    lists: Ints
    """Which list each movie has. The last list is empty. Shape: (movies + 1,)."""
    movies: Ints
    """Shape: (lists, places)."""
    roots: Ints
    """The fourth root of each similarity, in int8. Shape: (lists, places, SIMILARITIES)."""
    shrinkages: Floats
    """A mean by one similarity counts half at this total weight. Shape: (SIMILARITIES,)."""


@dataclass(frozen=True, eq=False)
class Stacked(Bayesian):
    """The network reads the features of `stacked_features.py`, and adds to the first three.

    Those are the prediction, the log of its error's scale, and a shift in its `liking`.
    """

    histories: Histories
    events: EventHistories
    neighbours: Neighbours
    movie_statistics: Floats
    """Features of each movie, whoever rates it. Shape: (movies + 1, statistics)."""
    network: Network
    feature_ranges: Floats
    """The least and the most that the network is shown of each feature. Shape: (features, 2)."""
    scale: Scale
    mean: float
    unit: float
    """In features, a rating is `(rating - mean) / unit`."""
    error_ratio: float
    """How large its errors should be, beside those of the fit on which it was calibrated."""

    def score(self, raters: Raters, movies: Rows, times: Ints | int) -> Floats:
        return self.forecast(raters, movies, times).scores

    def forecast(self, raters: Raters, movies: Rows, times: Ints | int) -> Forecast:
        return self.forecaster.forecast(raters, movies)

    @cached_property
    def forecaster(self) -> Forecaster:
        from starcast_core.rating.forecaster import Forecaster  # It loads numba.

        return Forecaster(self)

    def sharing(self, histories: Histories, events: EventHistories) -> Self:
        return replace(self, histories=histories, events=events)

    def user_arrays(self) -> list[UserArray]:
        return [*super().user_arrays(), *self.histories.user_arrays(), *self.events.user_arrays()]
