"""The leading singular vectors of a sparse matrix, for the channels that score by factors."""

from typing import Any

import numpy as np

from starcast_core.arrays import Floats
from starcast_training.compute.kernels.rows import padded, row_sums
from starcast_training.models.linear_algebra import orthonormal


def leading_vectors(matrix: Any, rank: int, steps: int) -> Floats:
    """The right ones of a float32 CSR array, by subspace iteration. Shape: (columns, rank).

    Those past the matrix's own rank are zeros.
    """
    transposed = matrix.T.tocsr()
    basis = np.random.default_rng(0).standard_normal(
        (matrix.shape[1], rank + rank // 6), np.float32
    )
    for _ in range(steps):
        basis = orthonormal(times(transposed, times(matrix, basis)))
    products = times(matrix, basis)
    _, rotation = np.linalg.eigh(products.T @ products)
    vectors = basis @ rotation[:, ::-1][:, :rank]
    return np.pad(vectors, ((0, 0), (0, rank - vectors.shape[1])))


def times(matrix: Any, block: Floats) -> Floats:
    """`matrix @ block`, for a float32 CSR array."""
    starts, columns = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False)
    return row_sums(starts, columns, matrix.data, 1, 0, padded(block))[:, : block.shape[1]]
