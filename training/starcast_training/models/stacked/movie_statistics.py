"""What the network of `stacked` reads of a movie, whoever rates it."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from starcast_core.arrays import Floats
from starcast_core.data.scale import Scale
from starcast_core.rating.bayesian import Bayesian
from starcast_core.rating.forecaster import ends_of_fifths
from starcast_core.rating.stacked import ROOT_OF_ONE, Neighbours
from starcast_core.rating.stacked_features import FIFTHS, LEAST_WEIGHT
from starcast_training.dataset.ratings import Ratings
from starcast_training.dataset.shards import Shard
from starcast_training.models.alternating import rating_unit
from starcast_training.models.linear_algebra import block_matrix
from starcast_training.models.stacked.neighbours import BY_CONTENT, shrinkage_for

_PRIOR = 3
"""A movie's own ratings count half when it has this many."""

_RIDGE, _RIDGE_STEPS = 10, 30


def movie_statistics(
    ratings: Ratings, base: Bayesian, neighbours: Neighbours, fields: Sequence[str]
) -> Floats:
    """Its counts, its part in `base`, and the rating and popularity that its content suggests.

    Those last tell most of a movie with no ratings. Shape: (movies + 1, statistics).
    """
    unit, counts = rating_unit(ratings), np.append(ratings.movie_counts, 0)
    by_fifth = ratings.sum_users(_count_by_fifth, ratings.scale)
    shares = (by_fifth + _PRIOR * by_fifth.sum(axis=0) / ratings.count) / (counts + _PRIOR)[:, None]
    biases, popularities = (base.baseline - ratings.mean) / unit, np.log1p(counts)
    seen = np.log1p(np.append(ratings.seen[1].counts, 0)) - popularities
    own = [biases, popularities, seen, base.movie_noise, np.sqrt(base.movie_uncertainty) / unit]
    means = np.append(ratings.movie_sums, 0) / np.maximum(counts, 1) / unit
    trust, centred = counts / (counts + _PRIOR), popularities - popularities[counts > 0].mean()
    alike = _over_neighbours(neighbours, trust, [biases, centred])
    regressed = _regressed(ratings, fields, trust, [means, popularities])
    return np.column_stack([shares, *own, alike, *regressed]).astype(np.float32)


def _over_neighbours(neighbours: Neighbours, trust: Floats, values: list[Floats]) -> Floats:
    """The shrunk mean of each of the values over a movie's neighbours by content, and the log of
    their weight. Shape: (movies + 1, values + 1)."""
    near = neighbours.movies.clip(min=0)
    weights = np.square(np.square(neighbours.roots[..., BY_CONTENT] / np.float32(ROOT_OF_ONE)))
    weights *= trust.astype(np.float32)[near]
    totals = weights.sum(axis=1)
    shrinkage = shrinkage_for(totals[totals > 0], 1)
    means = [np.vecdot(weights, own[near]) / (totals + shrinkage) for own in values]
    table: Floats = np.column_stack([*means, np.log(totals / shrinkage + LEAST_WEIGHT)])
    return table[neighbours.lists]


def _regressed(
    ratings: Ratings, fields: Sequence[str], trust: Floats, targets: list[Floats]
) -> list[Floats]:
    """Each target less its mean, by a ridge regression on these fields and on having them."""
    if not fields:
        return [np.zeros(len(trust))] * len(targets)
    blocks = [block_matrix(ratings.movie_features.blocks[name], len(trust)) for name in fields]
    has_field = np.column_stack([np.diff(block.indptr) > 0 for block in blocks])
    matrix = sparse.hstack([*blocks, sparse.csr_array(has_field)], "csr", np.float64)
    roots = np.sqrt(trust)
    weighted, centred = (
        sparse.diags_array(roots) @ matrix,
        (y - np.average(y, weights=trust) for y in targets),
    )
    return [
        matrix @ lsqr(weighted, roots * y, _RIDGE**0.5, iter_lim=_RIDGE_STEPS)[0] for y in centred
    ]


def _count_by_fifth(shard: Shard, scale: Scale) -> Floats:
    """How many ratings each movie has in each fifth of the scale. Shape: (movies + 1, FIFTHS)."""
    cells = shard.columns * FIFTHS + ends_of_fifths(scale).searchsorted(shard.values, "right")
    return np.bincount(cells, minlength=(shard.width + 1) * FIFTHS).reshape(-1, FIFTHS) * 1.0
