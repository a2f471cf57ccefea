"""Biases and a low-rank fit to the observed ratings only, by alternating least squares.

In standardized ratings `z`, it minimizes

    sum((z - b_u - b_i - p_u . q_i)^2) + lambda * (|P|^2 + |Q|^2) + 5 * (|b_u|^2 + |b_i|^2)

which shrinks the singular values of `P Q'` as softImpute does. An unknown user or movie
gets zeros.
"""

from functools import partial

import numpy as np

from starcast_core.arrays import with_unknown_row
from starcast_core.options import TrainOptions
from starcast_core.rating.linear import Ridge
from starcast_training.dataset.ratings import HeldOutRatings, Ratings
from starcast_training.models.alternating import (
    BIAS,
    INITIAL_DEVIATION,
    RowRegressions,
    as_regressors,
    rating_unit,
    solve_shard,
    to_linear,
)
from starcast_training.models.recipe import Params, Recipe, TuningResult, rmse

RANK = 14
"""With the bias and a spare column, a row is 16 floats: one block of the kernels."""

BIAS_PENALTY = 5
LAMBDAS = (1.0, 2.0, 4.0, 7.0, 10.0, 14.0, 20.0, 28.0, 40.0, 56.0, 80.0)
_MIN_LAMBDA = 0.01
"""With none at all, a user with fewer ratings than factors would have no solution."""

_SWEEPS = {"fast": 5, "default": 10, "best": 20}


def _fit(ratings: Ratings, params: Params, options: TrainOptions) -> Ridge:
    """Solve for all users, then for all movies, `sweeps` times. `latest` holds the last two."""
    width, unit = params["rank"] + 2, rating_unit(ratings)
    penalty = np.full(width, max(params["lambda"], _MIN_LAMBDA), np.float32)
    penalty[BIAS] = BIAS_PENALTY
    random = np.random.default_rng(options.seed)
    latest = [INITIAL_DEVIATION * random.standard_normal((ratings.n_movies, width), np.float32)]
    for side in (ratings.users, ratings.movies) * params["sweeps"]:
        size = len(side.counts)
        ones, zeros = np.ones(size, np.float32), np.zeros((size, width), np.float32)
        regressions = RowRegressions(
            as_regressors(latest[-1]), ratings.mean, unit, ones, penalty, zeros, None
        )
        latest = [
            latest[-1],
            np.concatenate([solved.means for solved in side.map(solve_shard, regressions)]),
        ]
    users, movies = (with_unknown_row(factors) for factors in latest)
    user_factors, baseline, movie_factors = to_linear(users, movies, ratings.mean, unit)
    return Ridge(user_factors, baseline, movie_factors, penalty[:-1] * unit**2)


def _tune(
    ratings: Ratings, validation: HeldOutRatings, options: TrainOptions
) -> TuningResult[Ridge]:
    """Walk from the middle of LAMBDAS until both neighbours of the best have been tried."""
    lambdas = LAMBDAS if options.lambda_ is None else [options.lambda_]
    fixed = {"rank": options.rank or RANK, "sweeps": options.sweeps or _SWEEPS[options.preset]}
    errors: dict[int, float] = {}
    best = len(lambdas) // 2
    while untried := [at for at in (best, best - 1, best + 1) if at not in errors]:
        at = untried[0]
        if not 0 <= at < len(lambdas):
            break
        params = fixed | {"lambda": lambdas[at]}
        fit = partial(_fit, params=params, options=options)
        scorer = fit(ratings)
        errors[at] = rmse(scorer, ratings.scale, validation)
        if at == best or errors[at] < errors[best]:
            best, chosen = at, (scorer, fit, params)
    return TuningResult(*chosen, {"lambda": [(lambdas[at], errors[at]) for at in sorted(errors)]})


SVD_REG = Recipe("svd_reg", "Regularized biases + SVD", _tune, ("rank", "lambda", "sweeps"))
