"""The one path from a fitted scorer to the ratings that users see, in evaluation and serving."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from starcast_core.arrays import Floats, Ints, Rows
from starcast_core.data.scale import Scale
from starcast_core.rating.scorer import Forecast, Raters, Scorer

DECIMALS = 5
"""Answers are rounded to these, about all that float32 factors can tell."""

_DECIMAL_FACTOR = np.float64(10**DECIMALS)

BLOCK_PAIRS = 1 << 14
"""Pairs scored at once, so that their gathered factors stay in the processor's cache."""


def to_scale(scores: Floats, scale: Scale) -> Floats:
    """A scorer's scores as ratings: rounded, and clipped to the scale."""
    rounded = np.rint(scores * _DECIMAL_FACTOR) / _DECIMAL_FACTOR
    clipped: Floats = np.minimum(np.maximum(rounded, scale.low), scale.high)
    return clipped


def liking(forecast: Forecast, scale: Scale) -> Floats:
    """For each pair, a number that rises with the chance that its rating is liked."""
    if forecast.liked_odds is not None:
        return forecast.liked_odds
    return (forecast.scores - scale.liked) / forecast.error_scales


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
    """Ascending values of `liking`, and the chance at each. Before format 6, that is NaN.

    Shape: (2, points).
    """

    @cached_property
    def gives_chances(self) -> bool:
        return not np.isnan(self.chance_curve).any()

    def answers(self, raters: Raters, movies: Rows, times: Ints | int) -> Floats:
        """Each pair's rating, the ends of its interval, and the chance that it is liked.

        The arguments are those of `Scorer.score`. Shape: (pairs, 4).
        """
        forecast = self.scorer.forecast(raters, movies, times)
        ratings = to_scale(forecast.scores, self.scale)
        answers = np.empty((*ratings.shape, 4))
        margins = forecast.error_scales[..., None] * self.error_quantiles
        answers[..., :CHANCE_LIKED] = to_scale(ratings[..., None] + margins, self.scale)
        chances = np.interp(liking(forecast, self.scale), *self.chance_curve)
        answers[..., CHANCE_LIKED] = np.rint(chances * _DECIMAL_FACTOR) / _DECIMAL_FACTOR
        return answers

    def predict(self, users: Ints, movies: Ints, times: Ints) -> Floats:
        """`answers` for any number of pairs, with the users as they were trained."""
        answers = np.empty((len(users), 4))
        for start in range(0, len(users), BLOCK_PAIRS):
            block = slice(start, start + BLOCK_PAIRS)
            raters = self.scorer.raters(users[block])
            answers[block] = self.answers(raters, movies[block], times[block])
        return answers
