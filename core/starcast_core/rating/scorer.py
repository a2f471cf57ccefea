"""What every fitted rating model offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from starcast_core.arrays import UNKNOWN, Floats, Ints, Rows
from starcast_core.data.history import History
from starcast_core.data.user_arrays import UserArray


@dataclass(frozen=True, eq=False)
class Scorer(ABC):
    """A fitted rating model. Its fields are arrays, JSON values, or types of `runs/tags.py`.

    `user_factors` is the vector that it holds about each user. Shape: (users + 1, factors). The
    last row is that of an UNKNOWN user, and arrays over movies end with such a row too.

    Live ratings change only those factors, through `fold_in`. Any other array stays as trained.
    """

    user_factors: Floats

    @abstractmethod
    def score(self, factors: Floats, users: Rows, movies: Rows, times: Ints | int) -> Floats:
        """The rating of each pair, before it is clipped to the scale. Shape: (pairs,).

        The arguments broadcast: one user or many, against one movie or many. `factors` are the
        users' rows of `user_factors`, or what `fold_in` has made of those rows.
        """

    def error_scale(self, factors: Floats, movies: Rows) -> Floats:
        """How large each pair's error is likely to be, relative to others'. By default, 1."""
        return np.ones(())

    @abstractmethod
    def fit_user(self, history: History) -> Floats:
        """The factors that best explain a history, with the movies' fixed. Shape: (factors,)."""

    def fold_in(self, user: int, old: History, new: History) -> Floats:
        """The factors of a user whose history was `old` in training, and is now `new`.

        They are the trained factors plus `fit_user(new) - fit_user(old)`. Using `fit_user(new)`
        alone would make one rating cause a jump, since it differs a little from a full fit.
        """
        if not len(old.movies) or not len(new.movies):
            return self.fit_user(new) if len(new.movies) else self.user_factors[UNKNOWN]
        factors: Floats = self.user_factors[user] + (self.fit_user(new) - self.fit_user(old))
        return factors

    def user_arrays(self) -> list[UserArray]:
        """Every array that holds data about single users. A subclass must add its own."""
        return [UserArray(self.user_factors)]
