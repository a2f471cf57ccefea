"""Calibrating a fitted model's intervals, and measuring it on held-out ratings."""

from itertools import pairwise
from typing import Any

import numpy as np

from starcast_core.arrays import Floats, Ints, Mask
from starcast_core.rating.model import Model
from starcast_core.rating.report import Band
from starcast_core.rating.scorer import Scorer
from starcast_training.dataset.ratings import HeldOutRatings, Ratings

COVERAGE = 0.9
"""The share of ratings that should lie in their interval."""

MIN_CALIBRATION = 20
"""With fewer validation ratings than this, an interval is the whole scale."""

_UNBOUNDED = 1e9
_Z_95 = 1.96
"""Standard errors on either side, in a 95% confidence interval."""

_BANDS = (0, 1, 5, 20, 50, 100, 200, 500, 1000, 5000, 2**31)
"""The edges of the bands by which errors are reported, in a user's or movie's training ratings."""


def calibrate(scorer: Scorer, validation: HeldOutRatings, errors: Floats) -> Floats:
    """The `Model.error_quantiles` whose intervals cover COVERAGE of the validation ratings.

    `errors` are the scorer's `errors_of` those ratings.
    """
    if len(errors) < MIN_CALIBRATION:
        return np.array([0.0, -_UNBOUNDED, _UNBOUNDED])
    scales = scorer.error_scale(scorer.user_factors[validation.users], validation.movies)
    low, high = np.quantile(errors / scales, [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2])
    return np.array([0.0, min(low, 0.0), max(high, 0.0)])


class Evaluator:
    """Measures models that were fitted on `train` against the ratings of `test`.

    A test rating's `support` is the lesser of its user's and its movie's training ratings.
    """

    def __init__(self, train: Ratings, test: HeldOutRatings, min_ratings: int) -> None:
        self.test, self.min_ratings = test, min_ratings
        user_counts = np.append(train.user_counts, 0)[test.users]
        movie_counts = np.append(train.movie_counts, 0)[test.movies]
        self.support: Ints = np.minimum(user_counts, movie_counts)
        self._user_bands = np.digitize(user_counts, _BANDS) - 1
        self._movie_bands = np.digitize(movie_counts, _BANDS) - 1

    def measure(self, model: Model) -> dict[str, Any]:
        """The model's errors, as fields of `ModelMetrics`. Empty if nothing is held out."""
        users, movies, values, times, groups = self.test
        if not len(values):
            return {}
        rating, low, high = model.predict(users, movies, times).T
        errors = rating - values
        squares = errors**2
        inside = (low.astype(np.float32) <= values) & (values <= high.astype(np.float32))
        covered = squares[self.support > self.min_ratings]
        return {
            "rmse": _root_mean(squares),
            "rmse_warm": _root_mean(squares[self.support > 0]),
            "rmse_covered": _root_mean(covered) if self.min_ratings else None,
            "ci95": clustered_interval(squares, groups),
            "mae": np.abs(errors).mean(),
            "coverage": inside.mean(),
            "by_user_activity": _by_band(self._user_bands, squares, inside),
            "by_movie_popularity": _by_band(self._movie_bands, squares, inside),
        }


def clustered_interval(squares: Floats, users: Ints) -> tuple[float, float]:
    """A 95% interval for the RMSE, from each rating's squared error and user.

    One user's errors go together, so the users count as the independent draws.
    """
    mean, clusters = squares.mean(), int(np.count_nonzero(np.bincount(users)))
    totals = np.bincount(users, squares - mean)
    error = np.sqrt(totals @ totals * clusters / max(clusters - 1, 1)) / len(squares)
    return float(np.sqrt(max(float(mean - _Z_95 * error), 0))), float(np.sqrt(mean + _Z_95 * error))


def _root_mean(squares: Floats) -> float | None:
    """None if there are none, as a report has it."""
    return float(np.sqrt(squares.mean())) if len(squares) else None


def _by_band(bands: Ints, squares: Floats, inside: Mask) -> list[Band]:
    """The RMSE and the coverage of the ratings in each band that has any."""
    totals = (np.bincount(bands, weights).tolist() for weights in (None, squares, inside))
    return [
        Band(least=low, most=high - 1, count=n, rmse=(square / n) ** 0.5, coverage=hits / n)
        for (low, high), n, square, hits in zip(pairwise(_BANDS), *totals, strict=False)
        if n
    ]
