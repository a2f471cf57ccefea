"""Truncated SVD of the rating matrix, with its missing cells filled with the mean.

With the mean subtracted, that matrix `C` is sparse. For its leading right singular vectors `V`,
the prediction is `mu + (C V V')[u, i]`. Users left out by `min_ratings` are projected onto `V` too.
"""

from functools import partial

import numpy as np

from starcast_core.arrays import Floats, with_unknown_row
from starcast_core.options import TrainOptions
from starcast_core.rating.linear import Linear
from starcast_training.dataset.ratings import HeldOutRatings, Ratings
from starcast_training.models.linear_algebra import leading_eigenvectors, multiply
from starcast_training.models.recipe import Recipe, TuningResult, rmse

RANKS = range(5, 31)
_BLOCK = 32
"""Vectors in a Lanczos block: a little over the highest rank, and a multiple of `BLOCK`."""

_TOLERANCE = 1e-3
"""Of an eigenvector's residual, relative to its eigenvalue."""

_STEPS = {"fast": 5, "default": 12, "best": 16}
"""The most Lanczos steps, by preset. Each is two passes over the ratings."""


def _fit(ratings: Ratings, rank: int, options: TrainOptions) -> Linear:
    users = (ratings.user_counts > options.min_ratings)[:, None]
    movies = (ratings.movie_counts > options.min_ratings)[:, None]

    def gram(block: Floats) -> Floats:
        user_factors = multiply(ratings.users, block * movies, ratings.mean) * users
        return multiply(ratings.movies, user_factors, ratings.mean) * movies

    shape = len(movies), max(_BLOCK, rank)
    start = np.random.default_rng(options.seed).standard_normal(shape, np.float32)
    movie_factors = leading_eigenvectors(gram, start, rank, _STEPS[options.preset], _TOLERANCE)
    user_factors = multiply(ratings.users, movie_factors, ratings.mean)
    baseline = np.full(ratings.n_movies + 1, ratings.mean)
    return Linear(with_unknown_row(user_factors), baseline, with_unknown_row(movie_factors))


def _tune(
    ratings: Ratings, validation: HeldOutRatings, options: TrainOptions
) -> TuningResult[Linear]:
    """Fit once at the highest rank, and choose how many of those factors to keep."""
    if fixed := options.rank:
        fit = partial(_fit, rank=fixed, options=options)
        return TuningResult(fit(ratings), fit, {"rank": fixed})
    whole = _fit(ratings, RANKS[-1], options)

    def truncated(rank: int) -> Linear:
        return Linear(whole.user_factors[:, :rank], whole.baseline, whole.movie_factors[:, :rank])

    ranks = [rank for rank in RANKS if rank <= max(whole.user_factors.shape[1], RANKS[0])]
    errors = {rank: rmse(truncated(rank), ratings.scale, validation) for rank in ranks}
    best = min(errors, key=errors.__getitem__)
    fit = partial(_fit, rank=best, options=options)
    return TuningResult(truncated(best), fit, {"rank": best}, {"rank": list(errors.items())})


SVD = Recipe("svd", "Truncated SVD", _tune, ("rank",))
