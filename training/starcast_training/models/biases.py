"""The bias models. Each adds one *effect*, fitted to the residuals that the earlier ones leave:

    r = mu + b_movie + b_user + b_genre + b_year,    b = sum(residuals) / (n + lambda)

A movie's genre is the first that it lists. An unknown user, movie, genre or year has no effect.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import sparse

from starcast_core.arrays import Floats, Ints
from starcast_core.data.catalogue import NO_YEAR, Catalogue
from starcast_core.options import TrainOptions
from starcast_core.rating.linear import Linear, Ridge
from starcast_training.dataset.ratings import HeldOutRatings, Ratings
from starcast_training.dataset.shards import Shard
from starcast_training.models.recipe import Recipe, TuningResult, rmse

MEAN, MOVIE, USER, GENRE, YEAR = range(5)
"""The effects, in the order in which they are fitted."""

_FIRST_LAMBDAS = np.arange(41) * 0.25
_FURTHER_LAMBDAS = 1 + np.arange(1, 21) / 20
"""If the best is the largest tried, it is multiplied by each of these: up to twice itself."""

_MAX_LAMBDA = 1000
"""Past this, the effects are all but zero, and the search ends."""


def fit_effects(ratings: Ratings, last: int, lambdas: Floats) -> Iterator[Linear]:
    """Yield a scorer with the effects up to `last`: for each lambda or, before USER, the first.

    They share their passes over the ratings: each array here has a column for each lambda.
    """
    counts = ratings.movie_counts[:, None]
    residuals = ratings.movie_sums[:, None] - ratings.mean * counts
    movie_effects = _shrunk_means(residuals, counts, lambdas) * (last >= MOVIE)
    if last < USER:
        empty = np.empty((ratings.n_users + 1, 0)), np.empty((ratings.n_movies + 1, 0))
        yield Linear(empty[0], np.append(movie_effects[:, 0], 0) + ratings.mean, empty[1])
        return
    residuals = residuals - counts * movie_effects
    user_effects = np.zeros((ratings.n_users + 1, len(lambdas)))
    for span, biases, by_movie in ratings.map_users(
        _user_effects, movie_effects + ratings.mean, lambdas, last > USER
    ):
        user_effects[span] = biases
        residuals -= by_movie
    for groups in _groupings(ratings.catalogue)[: last - USER]:
        grouped = np.flatnonzero(groups >= 0)
        shape = groups.max(initial=0) + 1, len(groups)
        members = sparse.csr_array((np.ones(len(grouped)), (groups[grouped], grouped)), shape)
        effect = members.T @ _shrunk_means(members @ residuals, members @ counts, lambdas)
        movie_effects += effect
        residuals -= counts * effect
    ones = np.ones((ratings.n_movies + 1, 1))
    for at, penalty in enumerate(lambdas):
        baseline = np.append(movie_effects[:, at], 0) + ratings.mean
        yield Ridge(user_effects[:, [at]], baseline, ones, np.array([penalty]))


def _shrunk_means(sums: Floats, counts: Ints, lambdas: Floats) -> Floats:
    """`sums / (counts + lambda)`, or 0 where there is nothing. Shape: (groups, lambdas)."""
    shrunk: Floats = sums / np.maximum(counts + lambdas, 1e-9)
    return shrunk


def _user_effects(
    shard: Shard, baselines: Floats, lambdas: Floats, add_up: bool
) -> tuple[slice, Floats, Floats | float]:
    """The shard's rows, their effects, and with `add_up` those effects' sum for each movie."""
    rated = shard.matrix(np.ones(len(shard.values)))
    residuals = shard.row_totals(shard.values)[:, None] - rated @ baselines
    biases = _shrunk_means(residuals, shard.counts()[:, None], lambdas)
    return shard.span, biases, rated.T @ biases if add_up else 0.0


def _groupings(catalogue: Catalogue) -> list[Ints]:
    """Two arrays: the code of each movie's first genre, and its year. -1 stands for none."""
    firsts = np.append(catalogue.genre_codes, -1)[catalogue.genre_starts[:-1]]
    return [
        np.where(np.diff(catalogue.genre_starts) > 0, firsts, -1),
        np.where(catalogue.years != NO_YEAR, catalogue.years, -1),
    ]


def _fit(last: int, penalty: float, ratings: Ratings) -> Linear:
    return next(fit_effects(ratings, last, np.array([penalty])))


def _untuned(
    last: int, ratings: Ratings, validation: HeldOutRatings, options: TrainOptions
) -> TuningResult[Linear]:
    fit = partial(_fit, last, 0.0)
    return TuningResult(fit(ratings), fit)


def _tune(
    last: int, ratings: Ratings, validation: HeldOutRatings, options: TrainOptions
) -> TuningResult[Linear]:
    """Try 0 to 10 in steps of 0.25, and double the range while the best is at its end."""
    if (fixed := options.lambda_) is not None:
        fit = partial(_fit, last, fixed)
        return TuningResult(fit(ratings), fit, {"lambda": fixed})
    curve: list[tuple[float, float]] = []
    lambdas = _FIRST_LAMBDAS
    while True:
        for penalty, scorer in zip(
            lambdas.tolist(), fit_effects(ratings, last, lambdas), strict=True
        ):
            error = rmse(scorer, ratings.scale, validation)
            if all(error < other for _, other in curve):
                fit = partial(_fit, last, penalty)
                best = TuningResult(scorer, fit, {"lambda": penalty}, {"lambda": curve})
            curve.append((penalty, error))
        if best.params["lambda"] < lambdas[-1] or lambdas[-1] > _MAX_LAMBDA:
            return best
        lambdas = lambdas[-1] * _FURTHER_LAMBDAS


def _recipe(name: str, label: str, last: int) -> Recipe:
    if name.endswith("_reg"):
        return Recipe(name, label, partial(_tune, last), ("lambda",))
    return Recipe(name, label, partial(_untuned, last))


BIAS_MODELS = (
    _recipe("global_mean", "Global mean", MEAN),
    _recipe("movie", "Movie effect", MOVIE),
    _recipe("movie_user", "Movie + user effects", USER),
    _recipe("movie_user_reg", "Regularized movie + user", USER),
    _recipe("movie_user_genre_reg", "Regularized + genre", GENRE),
    _recipe("movie_user_genre_year_reg", "Regularized + genre + year", YEAR),
)
