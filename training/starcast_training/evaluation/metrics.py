"""Measuring a model's answers against held-out ratings."""

from itertools import pairwise
from typing import Any

import numpy as np

from starcast_core.arrays import Floats, Ints, Mask
from starcast_core.rating.report import Band, ChanceBand
from starcast_training.dataset.ratings import HeldOutRatings, Ratings

_Z_95 = 1.96
"""Standard errors on either side, in a 95% confidence interval."""

_BANDS = (0, 1, 5, 20, 50, 100, 200, 500, 1000, 5000, 2**31)
"""The edges of the bands by which errors are reported, in a user's or movie's training ratings."""


class Evaluator:
    """Measures models that were fitted on `train` against the ratings of `test`.

    A test rating's `support` is the lesser of its user's and its movie's training ratings.
    """

    def __init__(self, train: Ratings, test: HeldOutRatings, min_ratings: int) -> None:
        self.test, self.min_ratings, self._liked = test, min_ratings, train.scale.liked
        user_counts = np.append(train.user_counts, 0)[test.users]
        movie_counts = np.append(train.movie_counts, 0)[test.movies]
        self.support: Ints = np.minimum(user_counts, movie_counts)
        self._user_bands = np.digitize(user_counts, _BANDS) - 1
        self._movie_bands = np.digitize(movie_counts, _BANDS) - 1

    def measure(self, answers: Floats) -> dict[str, Any]:
        """The errors of `Model.answers`, as fields of `ModelMetrics`. With none, it is empty."""
        _, _, values, _, groups = self.test
        if not len(values):
            return {}
        rating, low, high, chances = answers.T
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
            "reliability": reliability(chances, values >= self._liked),
        }


def clustered_interval(squares: Floats, users: Ints) -> tuple[float, float]:
    """A 95% interval for the RMSE, from each rating's squared error and user.

    One user's errors go together, so the users count as the independent draws.
    """
    mean, margin = squares.mean(), margin_of_mean(squares, users)
    return float(np.sqrt(max(float(mean - margin), 0))), float(np.sqrt(mean + margin))


def margin_of_mean(values: Floats, users: Ints) -> float:
    """Half the width of a 95% interval for the mean of values that go together by user."""
    totals, clusters = (
        np.bincount(users, values - values.mean()),
        np.count_nonzero(np.bincount(users)),
    )
    return float(
        _Z_95 * np.sqrt(totals @ totals * clusters / max(int(clusters) - 1, 1)) / len(values)
    )


def reliability(chances: Floats, is_liked: Mask) -> list[ChanceBand]:
    """The chances that were given beside what came true, in each tenth that has any."""
    tenths = np.minimum(chances * 10, 9).astype(np.intp)
    totals = (np.bincount(tenths, weights).tolist() for weights in (None, chances, is_liked))
    return [
        ChanceBand(
            least=at / 10, most=(at + 1) / 10, count=n, predicted=given / n, observed=came / n
        )
        for at, (n, given, came) in enumerate(zip(*totals, strict=True))
        if n
    ]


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
