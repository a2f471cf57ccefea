"""The blocks of a feature matrix that are of use to a prior, each as a few dense columns."""

from collections.abc import Container
from typing import NamedTuple

import numpy as np
from scipy import special

from starcast_core.arrays import Floats, Ints, Mask
from starcast_core.features.encoders import Encoder
from starcast_core.features.matrix import Block, FeatureMatrix
from starcast_training.models.linear_algebra import block_matrix, leading_eigenvectors, orthonormal

_BLOCK_WIDTH, _TOTAL_WIDTH = 32, 128
"""The most columns of one block, and of all. Each column slows every draw of a prior."""

_SIGNIFICANCE = 1e-4
"""The chance that a block of noise passes one test."""

_SAMPLED_ROWS = 50_000
"""Of a test. What so many rows cannot show is too slight to matter."""


class DenseBlock(NamedTuple):
    """`values` are the block's features times `projection`, less their `mean`. A row that lacks
    the field has zeros, and so counts as average. Shape: (rows + 1, columns)."""

    encoder: Encoder
    projection: Floats
    mean: Floats
    values: Floats


def useful_blocks(
    matrix: FeatureMatrix, targets: list[Floats], has_ratings: Mask, always: Container[str]
) -> dict[str, DenseBlock]:
    """The blocks named in `always`, and those that explain any of the `targets` beyond chance.

    Each target has the shape (rows, some). Only the rows that have ratings are looked at.
    """
    rows = has_ratings.nonzero()[0]
    rows = rows[:: len(rows) // _SAMPLED_ROWS + 1]
    bases = [_basis(_normal_scores(target[rows])) for target in targets]
    chances, dense = {}, {}
    for name, block in matrix.blocks.items():
        own = _reduced(block, matrix.height)
        chance = -1 if name in always else _chance(_basis(own.values[rows]), bases)
        if chance < _SIGNIFICANCE and own.values.shape[1]:
            chances[name], dense[name] = chance, own
    names = sorted(dense, key=chances.__getitem__)
    widths: Ints = np.cumsum([dense[name].values.shape[1] for name in names], dtype=int)
    return {name: dense[name] for name in names[: widths.searchsorted(_TOTAL_WIDTH, "right")]}


def _reduced(block: Block, height: int) -> DenseBlock:
    """The block as it is or, if it is wide, along its leading singular vectors."""
    matrix, width = block_matrix(block, height + 1), block.encoder.width
    if width <= _BLOCK_WIDTH:
        projection: Floats = np.eye(width, dtype=np.float32)
    else:
        start = np.random.default_rng(0).standard_normal((width, _BLOCK_WIDTH), np.float32)
        projection = leading_eigenvectors(
            lambda own: matrix.T @ (matrix @ own), start, _BLOCK_WIDTH, steps=3, tolerance=0
        )
    values, has_field = matrix @ projection, np.diff(matrix.indptr) > 0
    if not has_field.any():
        return DenseBlock(block.encoder, projection[:, :0], np.zeros(0), values[:, :0])
    length = max(float(np.sqrt(np.square(values[has_field]).sum(axis=1).mean())), 1e-6)
    mean = values[has_field].mean(axis=0) / length
    return DenseBlock(
        block.encoder, projection / length, mean, (values / length - mean) * has_field[:, None]
    )


def _normal_scores(values: Floats) -> Floats:
    """Each column's ranks as normal quantiles, so that no outlier decides a test."""
    ordered, columns = np.sort(values, axis=0).T, values.T
    ranks = [
        o.searchsorted(c) + o.searchsorted(c, "right")
        for o, c in zip(ordered, columns, strict=True)
    ]
    scores: Floats = special.ndtri(np.reshape(ranks, columns.shape).T / (2 * len(values)))
    return scores


def _basis(values: Floats) -> Floats:
    return orthonormal(values - values.mean(axis=0), floor=1e-4)


def _chance(features: Floats, targets: list[Floats]) -> float:
    """The least p-value of Pillai's test that these orthonormal features explain a target."""
    chances = [
        special.chdtrc(
            features.shape[1] * own.shape[1], len(own) * np.square(features.T @ own).sum()
        )
        for own in targets
        if features.size and own.size
    ]
    return float(min(chances, default=1))
