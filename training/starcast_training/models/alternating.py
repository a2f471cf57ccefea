"""One half of an alternating fit: solve every row of one side, with the other side held fixed.

A side's *factors* are a table whose columns are the factors proper, then the bias, then a zero.
They model standardized ratings, `(r - mean) / unit`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from starcast_core.arrays import Floats
from starcast_training.compute.kernels.rows import BLOCK, RowPosteriors, solve_rows, table
from starcast_training.dataset.ratings import Ratings
from starcast_training.dataset.shards import Shard

BIAS = -2
"""The column of the bias, in a side's factors."""

INITIAL_DEVIATION = 0.1
"""Of the random factors that a fit starts from: small beside standardized ratings."""


def rating_unit(ratings: Ratings) -> float:
    """What ratings are standardized by: their deviation, or a hundredth of the scale if more."""
    return max(ratings.deviation, ratings.scale.width / 100)


class RowRegressions(NamedTuple):
    """The regression of each row of one side on the other side's factors: see `solve_rows`."""

    other: Floats
    """From `as_regressors`. Shape: (columns, width)."""
    centre: float
    unit: float
    """The targets are `(rating - centre) / unit`."""
    root_weights: Floats
    """The square root of the weight of each row's ratings. Shape: (rows,)."""
    penalty: Floats
    """The prior's precision. Shape: (width,)."""
    prior_means: Floats
    """The prior's means. Shape: (rows, width)."""
    seed: Sequence[int] | None
    """For the draws. With None, they are the means."""


def as_regressors(factors: Floats, root_weights: Floats | None = None) -> Floats:
    """One side's factors as the other side's regressors: `root_weight * (factors, 1, bias)`.

    The 1 meets the other side's bias, and the last column is taken off its targets.
    """
    other = table(*factors.shape)
    other[:] = factors
    other[:, -1], other[:, BIAS] = factors[:, BIAS], 1
    if root_weights is not None:
        other *= root_weights[:, None]
    return other


def solve_shard(shard: Shard, regressions: RowRegressions) -> RowPosteriors:
    """Solve the regressions of this shard's rows."""
    other, centre, unit, root_weights, penalty, prior_means, seed = regressions
    shape = shard.height, other.shape[1]
    if seed is None:
        normal_draws = np.zeros(shape, np.float32)
    else:  # Shards depend on the data alone, so the draws do too.
        random = np.random.Generator(np.random.SFC64([*seed, shard.first]))
        normal_draws = random.standard_normal(shape, np.float32)
    values = shard.values - np.float32(centre)
    values *= np.float32(1 / unit)
    own = root_weights[shard.span], penalty, prior_means[shard.span], normal_draws
    if not (idle := -shape[1] % BLOCK):
        return solve_rows(shard.starts, shard.columns, values, other, *own)
    # The kernel takes whole blocks, so any other rank gets idle factors in front.
    other, means, draws = (np.pad(each, ((0, 0), (idle, 0))) for each in (other, *own[2:]))
    own = own[0], np.pad(penalty, (idle, 0), constant_values=1), means, draws
    *factors, errors = solve_rows(shard.starts, shard.columns, values, other, *own)
    return RowPosteriors._make([*(each[:, idle:] for each in factors), errors])


def to_linear(users: Floats, movies: Floats, mean: float, unit: float) -> tuple[Floats, ...]:
    """The three fields of a `Linear` scorer, in the ratings' units, from both sides' factors."""
    other = as_regressors(movies) * np.float32(unit)
    return users[:, :-1].copy(), other[:, -1].astype(np.float64) + mean, other[:, :-1].copy()
