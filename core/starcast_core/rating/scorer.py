"""What every fitted rating model offers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import NamedTuple, Self

import numpy as np

from starcast_core.arrays import UNKNOWN, Floats, Ints, Rows
from starcast_core.data.attributes import Value
from starcast_core.data.history import NO_EVENTS, EventHistories, EventHistory, Histories, History
from starcast_core.data.user_arrays import UserArray


class Evidence(NamedTuple):
    """All that is known of one user: their ratings, their events' movies, and their attributes."""

    history: History
    event_movies: Ints = NO_EVENTS.movies
    attributes: Mapping[str, Value] = MappingProxyType({})


class Raters(NamedTuple):
    """The user of each of some pairs or, with no axis for the pairs, one user for all of them."""

    rows: Rows
    """In the fit, or UNKNOWN."""
    factors: Floats
    """Their rows of `user_factors`, or what `fold_in` has made of those."""
    timelines: Sequence[tuple[History, EventHistory]] | None = None
    """Some users' ratings and events as they are now. With None, all are as the fit had them."""
    owners: Rows = 0
    """The position in `timelines` of each pair's user."""


class Forecast(NamedTuple):
    """What a scorer expects of each pair's rating. `Model` calibrates it."""

    scores: Floats
    """The rating, before it is clipped to the scale."""
    error_scales: Floats
    """How large its error is likely to be, relative to others'."""
    liking_shifts: Floats | float = 0.0
    """How much likelier it is to be liked than the other two suggest, in error scales."""


@dataclass(frozen=True, eq=False)
class Scorer(ABC):
    """A fitted rating model. Its fields are arrays, JSON values, or types of `runs/tags.py`.

    `user_factors` is the vector that it holds about each user. Shape: (users + 1, factors). The
    last row is that of an UNKNOWN user, and arrays over movies end with such a row too.

    Live changes move only those factors, through `fold_in`. Any other array stays as trained.
    """

    user_factors: Floats

    def raters(self, users: Rows) -> Raters:
        """The users with these rows, as they were trained."""
        return Raters(users, self.user_factors.take(users, 0))

    @abstractmethod
    def score(self, raters: Raters, movies: Rows, times: Ints | int) -> Floats:
        """The rating of each pair, before it is clipped to the scale. Shape: (pairs,).

        The arguments broadcast: one user or many, against one movie or many.
        """

    def forecast(self, raters: Raters, movies: Rows, times: Ints | int) -> Forecast:
        """`score`, and how sure it is. By default, all errors have the same scale."""
        return Forecast(self.score(raters, movies, times), np.ones(()))

    @abstractmethod
    def linear_part(self) -> tuple[Floats, Floats]:
        """A contiguous float32 `baseline` and `movie_factors`, for lists to predict by.

        `baseline[i] + user_factors[u] . movie_factors[i]` must be near `score`.
        """

    @abstractmethod
    def fit_user(self, evidence: Evidence) -> Floats:
        """The factors that best explain some ratings, with the movies' fixed. Shape: (factors,)."""

    def guess_user(self, evidence: Evidence) -> Floats:
        """The factors of a user who has no ratings. By default, those of an UNKNOWN one."""
        factors: Floats = self.user_factors[UNKNOWN]
        return factors

    def fold_in(self, user: int, old: Evidence, new: Evidence) -> Floats:
        """The factors of a user of whom `old` was known in training, and `new` is known now.

        They are the trained factors plus `fit_user(new) - fit_user(old)`. Using `fit_user(new)`
        alone would make one rating cause a jump, since it differs a little from a full fit.
        """
        if not len(new.history.movies):
            return self.guess_user(new)
        if not len(old.history.movies):
            return self.fit_user(new)
        factors: Floats = self.user_factors[user] + (self.fit_user(new) - self.fit_user(old))
        return factors

    def sharing(self, histories: Histories, events: EventHistories) -> Self:
        """The scorer, with the run's histories in place of any copy of its own."""
        return self

    def attribute_names(self) -> list[str]:
        """The attributes of users that it reads."""
        return []

    def user_arrays(self) -> list[UserArray]:
        """Every array that holds data about single users. A subclass must add its own."""
        return [UserArray(self.user_factors)]
