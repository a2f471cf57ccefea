"""The one path from a fitted scorer to the ratings that users see, in evaluation and serving."""

from dataclasses import dataclass

import numpy as np

from starcast_core.arrays import Floats, Ints, Rows
from starcast_core.data.scale import Scale
from starcast_core.rating.scorer import Scorer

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


@dataclass(frozen=True, eq=False)
class Model:
    """A scorer, with the scale of its ratings and the calibration of its intervals."""

    scorer: Scorer
    scale: Scale
    error_quantiles: Floats
    """0, then the 5% and 95% quantiles of validation errors over their `error_scale`."""

    def ratings(self, factors: Floats, users: Rows, movies: Rows, times: Ints | int) -> Floats:
        """The predicted rating of each pair, for the arguments of `Scorer.score`."""
        return to_scale(self.scorer.score(factors, users, movies, times), self.scale)

    def intervals(self, factors: Floats, users: Rows, movies: Rows, times: Ints | int) -> Floats:
        """Each pair's rating, and the low and high end of its interval. Shape: (pairs, 3)."""
        ratings = self.ratings(factors, users, movies, times)[..., None]
        margins = self.scorer.error_scale(factors, movies)[..., None] * self.error_quantiles
        return to_scale(ratings + margins, self.scale)

    def predict(self, users: Ints, movies: Ints, times: Ints) -> Floats:
        """`intervals` for any number of pairs, with the users' factors as they were trained."""
        intervals = np.empty((len(users), 3))
        for start in range(0, len(users), BLOCK_PAIRS):
            block = slice(start, start + BLOCK_PAIRS)
            factors = self.scorer.user_factors.take(users[block], 0)
            intervals[block] = self.intervals(factors, users[block], movies[block], times[block])
        return intervals
