"""Projections on the leading singular vectors of who liked what (Shen and others, 2021).

With `R` the matrix of likes and `U`, `D` its row and column sums, the factors are the right
singular vectors of `U^-1/2 R D^-1/2`. They judge pairs that no link joins.
"""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from starcast_core.arrays import UNKNOWN
from starcast_core.ranking.channels import TASTE_WEIGHTS, Blends, Channel, Factors, Method, decaying
from starcast_training.ranking.corpus import Corpus
from starcast_training.ranking.low_rank import leading_vectors

_EDGES = {True: (0, 64), False: (0, 64, 256)}
"""Each channel reads the vectors from one of these to the next, by whether there is an order."""

_STEPS = 6


def fit(corpus: Corpus) -> list[Channel]:
    edges = _EDGES[corpus.is_ordered or corpus.preset == "fast"]
    vectors, channels = leading_vectors(_likes(corpus), edges[-1], _STEPS), []
    for start, stop in pairwise(edges):
        own = vectors[:, start:stop]
        whole = Channel(f"factors_to_{stop}", Method.FACTORS, Blends(), recency=decaying(1, 1, 150))
        channels.append(whole._replace(factors=Factors.of(corpus.factored, own, own)))
    if corpus.is_ordered:
        channels.append(channels[0]._replace(name="factors_lately", recency=decaying(5)))
    return channels


def _likes(corpus: Corpus) -> Any:
    """The matrix above. Shape: (users, factored movies)."""
    rows, sequences, size = corpus.factored, corpus.gathered, corpus.factored.max() + 1
    sequences = sequences.only(
        (rows[sequences.movies] != UNKNOWN) & (sequences.inputs(TASTE_WEIGHTS) > 0)
    )
    likes, columns = sequences.inputs(TASTE_WEIGHTS), rows[sequences.movies]
    degrees = (np.bincount(columns, likes, size) + 2)[columns] * sequences.per_entry(
        sequences.lengths()
    )
    values = (likes / np.sqrt(degrees)).astype(np.float32)
    return sparse.csr_array((values, columns, sequences.starts), (len(sequences.users), size))
