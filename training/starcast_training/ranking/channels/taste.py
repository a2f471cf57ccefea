"""Ridge regression from all that a user had to what they liked, no movie predicting itself."""

from typing import Any

import numpy as np
from scipy import sparse

from starcast_core.arrays import UNKNOWN, Floats, Ints, Mask
from starcast_core.ranking.channels import TASTE_WEIGHTS, WINDOW, Blends, Channel, Method, decaying
from starcast_training.compute.kernels.pairs import add_product
from starcast_training.ranking import ridge
from starcast_training.ranking.corpus import Corpus
from starcast_training.ranking.sequences import Sequences

_PENALTY, _DIAGONAL_SHARE = 200, 1

_RETURN_WEIGHT = 3
"""Of a target after the user's first visit, which is mostly spent on what they once saw."""


def fit(corpus: Corpus) -> list[Channel]:
    weights = ridge.solve(equations(corpus), _PENALTY, _DIAGONAL_SHARE, constrain_diagonal=True)
    links = ridge.strongest(weights, corpus.head, corpus.size)
    whole = Channel(
        "taste", Method.MOVIE_LINKS, Blends(0.5, 1), links, decaying(1, 1, 300), budget=6000
    )
    lately = Channel(
        "taste_lately", Method.MOVIE_LINKS, Blends(0.5, 0.3), links, decaying(8), budget=2000
    )
    return [whole, lately] if corpus.is_ordered else [whole]


def equations(corpus: Corpus) -> ridge.NormalEquations:
    head = corpus.head_rows, len(corpus.head)
    return ridge.NormalEquations(
        *(corpus.sum_sampled(_products, *head, own) for own in (False, True))
    )


def _products(sequences: Sequences, head_rows: Ints, size: int, is_cross: bool) -> Floats:
    """One shard's `X'Y` if `is_cross`, and else its `X'X`. Shape: (head, head)."""
    rows = head_rows[sequences.movies]
    is_read = (rows != UNKNOWN) & (sequences.ages() < WINDOW)

    def matrix(is_kept: Mask, values: Floats) -> Any:
        at = is_kept.nonzero()[0]
        index = values[at], rows[at], at.searchsorted(sequences.starts).astype(np.int32)
        return sparse.csr_array(index, shape=(len(sequences.users), size))

    right = matrix(is_read, sequences.inputs(TASTE_WEIGHTS))
    left = right.tocsc()
    if is_cross:
        targets = sequences.targets()
        targets[sequences.is_returning] *= _RETURN_WEIGHT
        right = matrix(is_read & (targets > 0), targets)
    out = np.zeros((size, size), np.float32)
    add_product(left.indptr, left.indices, left.data, right.indptr, right.indices, right.data, out)
    return out
