"""Scorers that are linear in a user's factors: the bias models, and the two SVDs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from starcast_core.arrays import Floats, Ints, Rows
from starcast_core.rating.scorer import Evidence, Raters, Scorer


@dataclass(frozen=True, eq=False)
class Linear(Scorer):
    """Predicts `baseline[i] + user_factors[u] . movie_factors[i]`.

    `baseline` has the shape (movies + 1,), and `movie_factors` (movies + 1, factors). A user's
    bias is a factor whose counterpart is 1 for every movie.
    """

    baseline: Floats
    movie_factors: Floats

    def score(self, raters: Raters, movies: Rows, times: Ints | int) -> Floats:
        products = np.vecdot(raters.factors, self.movie_factors.take(movies, 0))
        ratings: Floats = self.baseline[movies] + products
        return ratings

    def linear_part(self) -> tuple[Floats, Floats]:
        return self._in_float32

    @cached_property
    def _in_float32(self) -> tuple[Floats, Floats]:
        baseline, factors = (
            np.ascontiguousarray(own, np.float32) for own in (self.baseline, self.movie_factors)
        )
        return baseline, factors

    def fit_user(self, evidence: Evidence) -> Floats:
        """Project the ratings onto the movies' factors, as a truncated SVD does."""
        history = evidence.history
        residuals = history.ratings - self.baseline[history.movies]
        factors: Floats = residuals @ self.movie_factors[history.movies]
        return factors


@dataclass(frozen=True, eq=False)
class Ridge(Linear):
    """A linear scorer whose users' factors are ridge regressions. `penalty` has one per factor."""

    penalty: Floats

    def fit_user(self, evidence: Evidence) -> Floats:
        """The factors that minimize the squared error plus `sum(penalty * factors**2)`."""
        regressors = self.movie_factors[evidence.history.movies].astype(np.float64)
        gram = regressors.T @ regressors + np.diag(self.penalty)
        return np.linalg.solve(gram, super().fit_user(evidence)).astype(np.float32)
