"""The Gibbs sampler. In standardized ratings,

    z = b_u + b_i + p_u . q_i + noise,    noise ~ N(0, 1 / (alpha * tau_u * tau_i))

A sweep draws every user's row whole, then every movie's, each followed by its side's noise levels
and prior. Salakhutdinov and Mnih (2008) is the base; the priors are in `priors`.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from starcast_core.arrays import Floats
from starcast_core.rating.bayesian import USER_NOISE_PRIOR
from starcast_training.compute.kernels.rows import RowPosteriors
from starcast_training.dataset.ratings import Ratings, Side
from starcast_training.models.alternating import (
    BIAS,
    INITIAL_DEVIATION,
    RowRegressions,
    as_regressors,
    rating_unit,
    solve_shard,
)
from starcast_training.models.bayesian.features import Features, side_information
from starcast_training.models.bayesian.priors import Prior, PriorInputs

MOVIE_NOISE_PRIOR = 60
"""A movie's noise starts from the average, with the weight of this many ratings."""

_INITIAL_PRECISION, _INITIAL_BIAS_PRECISION, _INITIAL_ALPHA = 20, 5, 1.5
"""Used until the chain has settled. They expect factors to be smaller than biases."""

_MIN_NOISE = 1e-3
"""Added to each squared error. It keeps `alpha` finite where ratings can be fitted exactly."""

_MAX_OVERSHOOT = 1.8
"""A step of over twice the best length would diverge."""

_SETTLING_SWEEPS = 3
"""Sweeps before precisions are drawn. Sooner, factors that have not yet grown would be shut off."""


class Plan(NamedTuple):
    """The sampler's settings. They appear under these names in a run's report."""

    rank: int
    sweeps: int
    burn_in: int
    """The first sweeps, which are left out of the average."""
    features: int
    """The width of the embeddings of who has seen what."""
    links: bool
    """Whether the priors have implicit factors, and finer embeddings. Not the ranker's links."""
    thin: int
    """After the burn-in, the priors are drawn only once in this many sweeps."""


class SideState:
    """The chain's state for one side: users, or movies.

    `draws`, their conditional `means`, `gram_diagonals` and `prior_means` have the shape
    (rows, rank + 2). `tau` is each row's noise precision, relative to the average.
    """

    def __init__(
        self, side: Side, seen: tuple[Side, Side], features: Features, plan: Plan, seed: list[int]
    ) -> None:
        """`seen` is `Ratings.seen`, with this side first."""
        self.side, self.features, self.seed = side, features, seed
        self.random = np.random.default_rng(seed)
        shape = len(side.counts), plan.rank + 2
        self.draws = INITIAL_DEVIATION * self.random.standard_normal(shape, np.float32)
        self.draws[:, BIAS:] = 0
        self.means, self.gram_diagonals = np.zeros((2, *shape), np.float32)
        self.tau = np.ones(len(side.counts), np.float32)
        self.counts = side.counts.astype(np.float32)
        precision = np.full(shape[1], _INITIAL_PRECISION, np.float32)
        precision[BIAS] = _INITIAL_BIAS_PRECISION
        inputs = PriorInputs(features, side.counts, seen[0], seen[1] if plan.links else None)
        self.columns = [slice(0, shape[1] // 2), slice(shape[1] // 2, shape[1] - 1)]
        self.priors = [
            Prior(inputs, precision[columns], random)
            for columns, random in zip(self.columns, self.random.spawn(2), strict=True)
        ]
        self.prior_means = np.zeros(shape, np.float32)
        self.solve: Callable[[RowRegressions], Iterator[RowPosteriors]] = lambda p: side.map(
            solve_shard, p
        )

    @property
    def precision(self) -> Floats:
        """The prior's precision for each column of the factors. Shape: (rank + 2,)."""
        return np.concatenate([*(prior.precision for prior in self.priors), [1]], dtype=np.float32)

    def draw_rows(self, regressions: RowRegressions) -> Floats:
        """Draw every row's factors. Return each row's squared error, weighted by precision."""
        squared_errors, first = np.empty(len(self.tau)), 0
        for solved in self.solve(regressions):
            rows = slice(first, first := first + len(solved.squared_errors))
            self.means[rows], self.draws[rows], self.gram_diagonals[rows], squared_errors[rows] = (
                solved
            )
        return squared_errors

    def draw_prior(self, inflation: float, settled: bool) -> None:
        """Draw the prior, and move the factors with it. Once `settled`, draw its precision too."""

        def draw(number: int) -> None:
            prior, columns = self.priors[number], self.columns[number]
            shift = prior.update(
                self.means[:, columns], self.gram_diagonals[:, columns] * inflation
            )
            self.means[:, columns] += shift
            self.draws[:, columns] += shift
            self.prior_means[:, columns] = prior.means
            if settled:
                prior.draw_precision(self.draws[:, columns])

        list(self.side.cluster.local.map(draw, range(len(self.priors))))

    def moments(self) -> Floats:
        """The mean, over ratings, of the outer product of this side's factors as regressors.

        Shape: (rank + 1, rank + 1).
        """
        regressors = as_regressors(self.draws, np.sqrt(self.counts / self.counts.sum()))[:, :-1]
        moments: Floats = regressors.T @ regressors
        return moments


class Sampler:
    """The state of the chain: `users`, `movies` and the overall noise precision `alpha`."""

    def __init__(self, ratings: Ratings, plan: Plan, seed: int) -> None:
        self.ratings, self.plan, self.unit = ratings, plan, rating_unit(ratings)
        steps = 3 if plan.links else 1  # Of Lanczos. Features need no exact singular vectors.
        self.information = side_information(
            ratings, plan.features, steps, np.random.default_rng(seed)
        )
        users, movies, _, _ = self.information
        self.users = SideState(ratings.users, ratings.seen, users, plan, [seed, 1])
        self.movies = SideState(ratings.movies, ratings.seen[::-1], movies, plan, [seed, 2])
        self.alpha = _INITIAL_ALPHA

    def sweep(self, number: int) -> None:
        """Advance the chain. `number` counts the sweeps from 0, and seeds their draws."""
        self._half_sweep(self.users, self.movies, USER_NOISE_PRIOR, number)
        self._half_sweep(self.movies, self.users, MOVIE_NOISE_PRIOR, number)

    def _half_sweep(self, own: SideState, other: SideState, noise_prior: int, number: int) -> None:
        """Draw one side's factors, its noise and perhaps its prior, with the other side fixed."""
        regressions = RowRegressions(
            other=as_regressors(other.draws, np.sqrt(other.tau)),
            centre=self.ratings.mean,
            unit=self.unit,
            root_weights=np.sqrt(own.tau * np.float32(self.alpha)),
            penalty=own.precision,
            prior_means=own.prior_means,
            seed=[*own.seed, number],
        )
        squares = own.draw_rows(regressions) / (own.tau * self.alpha)
        settled = number >= _SETTLING_SWEEPS
        if settled:
            shapes = (noise_prior + own.side.counts) / 2
            tau = own.random.standard_gamma(shapes) * 2 / (noise_prior + self.alpha * squares)
            own.tau = tau.astype(np.float32)
            count = self.ratings.count
            rate = 1 + (squares @ tau + _MIN_NOISE * count) / 2
            self.alpha = float(own.random.gamma(1 + count / 2) / rate)
        if number < self.plan.burn_in or number % self.plan.thin == 0:
            own.draw_prior(_curvature_inflation(other.moments()), settled)


def _curvature_inflation(moments: Floats) -> float:
    """How much to inflate each factor's curvature, so that all may step at once and not diverge.

    Correlated regressors make several factors correct the same error.
    """
    scale = (moments.diagonal() + 1e-12) ** -0.5
    return max(
        1.0, float(np.linalg.eigvalsh(moments * scale * scale[:, None])[-1]) / _MAX_OVERSHOOT
    )
