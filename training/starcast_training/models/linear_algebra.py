"""Products with sparse matrices, and their leading singular vectors."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from starcast_core.arrays import Floats
from starcast_core.features.matrix import Block
from starcast_training.compute.kernels.rows import padded, row_sums
from starcast_training.dataset.ratings import Side
from starcast_training.dataset.shards import Shard

_EPSILON = 1e-6
"""A float32 value under this share of the largest is only rounding error."""

_SQUARED_EPSILON = 1e-11
"""The same for squared lengths, with a margin."""


def multiply(side: Side, other: Floats, centre: float | None = None) -> Floats:
    """`matrix @ other`, for a dense `other` of shape (columns, k). Shape: (rows, k).

    The matrix has `rating - centre` in each of the side's entries or, with no `centre`, a 1.
    """
    of_shards = side.map(_multiply_shard, padded(other), centre)
    return np.concatenate(list(of_shards))[:, : other.shape[1]]


def _multiply_shard(shard: Shard, other: Floats, centre: float | None) -> Floats:
    """One shard's rows of `multiply`."""
    slope, shift = (0, 1.0) if centre is None else (1, -centre)
    return row_sums(shard.starts, shard.columns, shard.values, slope, shift, other)


def block_matrix(block: Block, height: int) -> Any:
    """A block of the feature matrix as a SciPy CSR array. Shape: (height, the encoder's width)."""
    rows, columns, values = block.cells
    return sparse.csr_array((values, (rows, columns)), shape=(height, block.encoder.width))


def orthonormal(block: Floats, floor: float = 0) -> Floats:
    """An orthonormal basis for the columns, less directions shorter than `floor` or rounding."""
    wide = block.astype(np.float64)
    squares, rotation = np.linalg.eigh(wide.T @ wide)
    kept = squares > max(floor**2, _SQUARED_EPSILON * squares.max(initial=0))
    basis: Floats = (wide @ (rotation[:, kept] / np.sqrt(squares[kept]))).astype(np.float32)
    return basis


def leading_eigenvectors(
    gram: Callable[[Floats], Floats], start: Floats, count: int, steps: int, tolerance: float
) -> Floats:
    """Up to `count` leading eigenvectors of a symmetric matrix, as columns, by block Lanczos.

    `gram(block)` multiplies by the matrix, and `start` is a random first block. It stops after
    `steps`, or when each residual is under `tolerance` times its eigenvalue.
    """
    basis = block = orthonormal(gram(start))
    projected: Any = np.empty((0, 0))
    rotation = projected
    for step in range(steps if block.size else 0):
        product = gram(block)
        overlap = basis.T @ product
        projected = np.pad(projected, (0, block.shape[1]))
        projected[-block.shape[1] :] = overlap.T
        values, rotation = np.linalg.eigh(projected, "L")
        wanted = np.flatnonzero(values > _EPSILON * values[-1])[::-1][:count]
        values, rotation = values[wanted], rotation[:, wanted].astype(np.float32)
        product -= basis @ overlap
        residuals = np.linalg.norm(product @ rotation[-block.shape[1] :], axis=0)
        if step == steps - 1 or (residuals <= tolerance * values).all():
            break
        block = orthonormal(product, floor=_EPSILON * values[0])
        block = orthonormal(block - basis @ (basis.T @ block), floor=0.5)
        if not block.size:
            break
        basis = np.hstack([basis, block])
    vectors: Floats = basis @ rotation
    return vectors
