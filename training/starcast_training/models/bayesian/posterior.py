"""Averaging the sampler's states into the fields of a scorer."""

from typing import Any

import numpy as np

from starcast_core.arrays import Floats, with_unknown_row
from starcast_core.rating.bayesian import AttributeEffect
from starcast_training.models.alternating import BIAS, to_linear
from starcast_training.models.bayesian.sampler import Sampler, SideState


class _SideSums:
    """One side's sums over sweeps. We add conditional means, which are less noisy than draws."""

    def __init__(self, state: SideState) -> None:
        self.state = state
        self.sums: dict[str, Floats] = {}

    def cross_products(self) -> Floats:
        """`present' diag(counts) sums`, whose SVD gives the rotation. Shape: (rank, rank)."""
        weighted = self.state.means[:, :BIAS].T * self.state.counts
        products: Floats = weighted @ self.sums["factors"][:, :BIAS]
        return products

    def add(self, rotation: Floats) -> None:
        """Add the present state, rotated. The rotation has the shape (rank + 2, rank + 2)."""
        state = self.state
        weights = np.hstack([prior.weights for prior in state.priors])
        implicit = np.hstack([prior.implicit for prior in state.priors])
        inner = rotation[:-1, :-1]
        terms = {
            "factors": state.means @ rotation,
            "noise": 1 / state.tau,
            "weights": weights @ inner,
            "implicit": implicit @ inner,
            "covariance": (inner.T / state.precision[:-1]) @ inner,
        }
        for name, term in terms.items():
            if name in self.sums:
                self.sums[name] += term
            else:
                self.sums[name] = term

    def means(self, count: int) -> dict[str, Floats]:
        """Over `count` sweeps. Factors and noise get a last row for UNKNOWN, from the prior."""
        means = {name: total / np.float32(count) for name, total in self.sums.items()}
        unknown = np.append(self.state.features.values[-1] @ means["weights"], np.float32(0))
        means["factors"] = np.vstack([means["factors"], unknown])
        means["noise"] = np.append(means["noise"], means["noise"].mean())
        return means


class Posterior:
    """The mean of the states that the sampler was in at each call of `add`."""

    def __init__(self, sampler: Sampler) -> None:
        self.sampler, self.count, self._variance_sum = sampler, 0, 0.0
        self._sides = _SideSums(sampler.users), _SideSums(sampler.movies)

    def add(self) -> None:
        """Take in the present state.

        Factors drift by rotations that change no prediction, and would average to nothing. So they
        are first rotated to match the earlier ones, by orthogonal Procrustes.
        """
        threads = self.sampler.ratings.cluster.local
        rotation = np.eye(self.sampler.plan.rank + 2, dtype=np.float32)
        if self.count:
            left, _, right = np.linalg.svd(sum(threads.map(_SideSums.cross_products, self._sides)))
            rotation[:BIAS, :BIAS] = left @ right
        list(threads.map(_SideSums.add, self._sides, rotation))
        self._variance_sum += 1 / self.sampler.alpha
        self.count += 1

    def fields(self) -> dict[str, Any]:
        """The fields of a `Bayesian` scorer, in the ratings' own units."""
        sampler, unit = self.sampler, self.sampler.unit
        users, movies = (side.means(self.count) for side in self._sides)
        user_factors, baseline, movie_factors = to_linear(
            users["factors"], movies["factors"], sampler.ratings.mean, unit
        )
        noise = users["noise"] * (self._variance_sum / self.count * unit**2)
        uncertainty = _uncertainty(sampler.users, sampler.movies) * unit**2
        implicit = users["implicit"] if sampler.plan.links else np.zeros_like(movie_factors[:-1])
        counts = np.append(sampler.movies.counts, 0)
        weights, effects = users["weights"], {}
        for name, block in reversed(sampler.information.users.blocks.items()):
            weights, own = np.split(weights, [-len(block.mean)])
            effects[name] = AttributeEffect(block.encoder, block.projection @ own, block.mean @ own)
        return {
            "user_factors": np.column_stack([user_factors, noise, uncertainty]).astype(np.float32),
            "baseline": baseline,
            "movie_factors": np.pad(movie_factors, ((0, 0), (0, 2))),
            "movie_noise": movies["noise"],
            "movie_uncertainty": _uncertainty(sampler.movies, sampler.users) * unit**2,
            "movie_embeddings": sampler.information.movie_embeddings,
            "typical_count": sampler.information.typical_count,
            "feature_weights": weights,
            "attribute_effects": effects,
            "implicit_factors": with_unknown_row(implicit),
            "prior_precision": np.linalg.inv(users["covariance"].astype(np.float64)),
            "factor_moments": (movie_factors.T * (counts / counts.sum())) @ movie_factors,
        }


def _uncertainty(own: SideState, other: SideState) -> Floats:
    """The variance that not knowing a row's factors adds to its ratings. Shape: (rows + 1,)."""
    gram_diagonals = with_unknown_row(own.gram_diagonals)
    variance: Floats = (1 / (gram_diagonals + own.precision))[:, :-1] @ other.moments().diagonal()
    return variance
