"""Projections on the leading singular vectors of who liked what, as in GF-CF (Shen and others, 2021).

With `R` the matrix of likes and `U`, `D` its row and column sums, the factors are the right
singular vectors of `U^-1/2 R D^-1/2`. They judge pairs that no link joins.
"""

from itertools import pairwise

import numpy as np
from scipy import sparse

from starcast_core.arrays import UNKNOWN, Floats, most_frequent
from starcast_core.ranking.channels import TASTE_WEIGHTS, Blends, Channel, Factors, Method, decaying
from starcast_training.compute.kernels.rows import padded, row_sums
from starcast_training.models.linear_algebra import orthonormal
from starcast_training.ranking.corpus import Corpus

_EDGES = {True: (0, 16, 64), False: (0, 64, 192, 448)}
"""Each channel reads the vectors from one of these to the next, by whether there is an order."""

_MAX_MOVIES = 50_000
_STEPS = 4


def fit(corpus: Corpus) -> list[Channel]:
    edges = _EDGES[corpus.is_ordered or corpus.preset == "fast"]
    factors = _decompose(corpus, edges[-1])
    whole = [
        Channel(
            f"factors_to_{stop}",
            Method.FACTORS,
            Blends(),
            recency=decaying(1, 1, 300),
            factors=factors,
            columns=(start, stop),
        )
        for start, stop in pairwise(edges)
    ]
    lately = whole[0]._replace(name="factors_lately", recency=decaying(5), columns=(0, edges[-1]))
    return [*whole, lately] if corpus.is_ordered else whole


def _decompose(corpus: Corpus, rank: int) -> Factors:
    """By subspace iteration. Columns past the matrix's own rank are zeros."""
    movies = most_frequent(corpus.movies.counts, _MAX_MOVIES)
    rows = np.full(corpus.size, UNKNOWN, np.int32)
    rows[movies] = np.arange(len(movies))
    sequences = corpus.gathered
    sequences = sequences.only(
        (rows[sequences.movies] != UNKNOWN) & (sequences.inputs(TASTE_WEIGHTS) > 0)
    )
    likes, columns = sequences.inputs(TASTE_WEIGHTS), rows[sequences.movies]
    degrees = np.bincount(columns, likes, len(movies)) + 2
    values = (
        likes
        * degrees[columns] ** -0.5
        * sequences.per_entry(np.maximum(sequences.lengths(), 1) ** -0.5)
    )
    by_user = sparse.csr_array(
        (values.astype(np.float32), columns, sequences.starts),
        shape=(len(sequences.users), len(movies)),
    )
    by_movie = by_user.T.tocsr()

    def times(matrix: sparse.csr_array, block: Floats) -> Floats:
        starts, indices = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32)
        return row_sums(starts, indices, matrix.data, 1, 0, padded(block))[:, : block.shape[1]]

    basis = np.random.default_rng(0).standard_normal((len(movies), rank + rank // 4), np.float32)
    for _ in range(_STEPS):
        basis = orthonormal(times(by_movie, times(by_user, times(by_movie, times(by_user, basis)))))
    of_users = times(by_user, basis)
    _, rotation = np.linalg.eigh(of_users.T @ of_users)
    vectors = basis @ rotation[:, ::-1][:, :rank]
    return Factors(rows, np.pad(vectors, ((0, 0), (0, rank - vectors.shape[1]))))
