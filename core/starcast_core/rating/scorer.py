"""What every fitted rating model offers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from starcast_core.arrays import UNKNOWN, Floats, Ints, Rows
from starcast_core.data.attributes import Value
from starcast_core.data.history import NO_EVENTS, History
from starcast_core.data.user_arrays import UserArray


class Evidence(NamedTuple):
    """All that is known of one user: their ratings, their events' movies, and their attributes."""

    history: History
    event_movies: Ints = NO_EVENTS.movies
    attributes: Mapping[str, Value] = MappingProxyType({})


@dataclass(frozen=True, eq=False)
class Scorer(ABC):
    """A fitted rating model. Its fields are arrays, JSON values, or types of `runs/tags.py`.

    `user_factors` is the vector that it holds about each user. Shape: (users + 1, factors). The
    last row is that of an UNKNOWN user, and arrays over movies end with such a row too.

    Live changes move only those factors, through `fold_in`. Any other array stays as trained.
    """

    user_factors: Floats

    @abstractmethod
    def score(self, factors: Floats, users: Rows, movies: Rows, times: Ints | int) -> Floats:
        """The rating of each pair, before it is clipped to the scale. Shape: (pairs,).

        The arguments broadcast: one user or many, against one movie or many. `factors` are the
        users' rows of `user_factors`, or what `fold_in` has made of those rows.
        """

    @abstractmethod
    def linear_part(self) -> tuple[Floats, Floats]:
        """A contiguous float32 `baseline` and `movie_factors`, for lists to predict by.

        `baseline[i] + user_factors[u] . movie_factors[i]` must be near `score`.
        """

    def error_scale(self, factors: Floats, movies: Rows) -> Floats:
        """How large each pair's error is likely to be, relative to others'. By default, 1."""
        return np.ones(())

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

    def attribute_names(self) -> list[str]:
        """The attributes of users that it reads."""
        return []

    def user_arrays(self) -> list[UserArray]:
        """Every array that holds data about single users. A subclass must add its own."""
        return [UserArray(self.user_factors)]
