"""The one path from a fitted scorer to the ratings that users see, in evaluation and serving."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from starcast_core.arrays import Floats, Ints, Rows
from starcast_core.data.scale import Scale
from starcast_core.rating.scorer import Raters, Scorer

DECIMALS = 5
"""Answers are rounded to these, about all that float32 factors can tell."""

_DECIMAL_FACTOR = np.float64(10**DECIMALS)

BLOCK_PAIRS = 1 << 14
"""Pairs scored at once, so that their gathered factors stay in the processor's cache."""


def round_within(values: Any, low: float, high: float) -> Any:
    """An array or a number, rounded to DECIMALS and clipped. Kernels may call it too."""
    return np.minimum(np.maximum(np.rint(values * _DECIMAL_FACTOR) / _DECIMAL_FACTOR, low), high)


def to_scale(scores: Floats, scale: Scale) -> Floats:
    """A scorer's scores as ratings."""
    ratings: Floats = round_within(scores, scale.low, scale.high)
    return ratings


def liking(scores: Any, error_scales: Any, shifts: Any, least_liked: Any) -> Any:
    """From the fields of a `Forecast`, a number that rises with the chance that a rating is liked.

    It takes arrays or numbers. Kernels may call it too.
    """
    return (scores - least_liked) / error_scales + shifts


RATING, LOW, HIGH, CHANCE_LIKED = range(4)
"""The columns of a model's answers."""


@dataclass(frozen=True, eq=False)
class Model:
    """A scorer, with the scale of its ratings, and its calibration on validation ratings."""

    scorer: Scorer
    scale: Scale
    error_quantiles: Floats
    """0, then the 5% and 95% quantiles of validation errors over their `error_scales`."""
    chance_curve: Floats = field(default_factory=lambda: np.array([[0.0], [np.nan]]))
    """Evenly rising values of `liking`, and the chance at each. Before format 6, that is NaN.

    Shape: (2, points).
    """

    @cached_property
    def gives_chances(self) -> bool:
        return not np.isnan(self.chance_curve).any()

    def answers(self, raters: Raters, movies: Rows, times: Ints | int) -> Floats:
        """Each pair's rating, the ends of its interval, and the chance that it is liked.

        The arguments are those of `Scorer.score`. Shape: (pairs, 4), even for one pair.
        """
        forecast = self.scorer.forecast(raters, movies, times)
        columns = [np.array(own, np.float64, ndmin=1) for own in forecast]
        answers, (fill, constants) = np.empty((len(columns[0]), 4)), self._filling
        fill(*columns, *constants, answers)
        return answers

    @cached_property
    def _filling(self) -> tuple[Callable[..., None], tuple[Any, ...]]:
        """The kernel of `answers`, and those of its arguments that never change."""
        from starcast_core.rating.answering import fill_answers  # It loads numba.

        arrays = (np.array(own, np.float64) for own in (self.error_quantiles, self.chance_curve))
        levels = map(float, (self.scale.low, self.scale.liked, self.scale.high))
        return fill_answers, (*arrays, *levels)

    def predict(self, users: Ints, movies: Ints, times: Ints) -> Floats:
        """`answers` for any number of pairs, with the users as they were trained."""
        answers = np.empty((len(users), 4))
        for start in range(0, len(users), BLOCK_PAIRS):
            block = slice(start, start + BLOCK_PAIRS)
            raters = self.scorer.raters(users[block])
            answers[block] = self.answers(raters, movies[block], times[block])
        return answers
