"""How much more often than by chance one movie soon follows another, smoothed by a low rank.

That is `log(1 + count / (expected + 1))`. Unlike links, which reach only a movie's likeliest
followers, a sum of these says how well a candidate fits *all* of a user's latest movies.
"""

from typing import Any

import numpy as np
from scipy import sparse

from starcast_core.arrays import UNKNOWN
from starcast_core.ranking.channels import (
    SEQUENCE_WEIGHTS,
    Blends,
    Channel,
    Factors,
    Method,
    decaying,
)
from starcast_training.ranking.corpus import Corpus
from starcast_training.ranking.low_rank import leading_vectors, times

_RANK, _STEPS = 96, 3
_LAG_WEIGHTS = 0.75 ** np.arange(7, dtype=np.float32)
_MAX_ENTRIES = 2_000_000

_MEMORIES = {"lift": 0.3, "lift_lately": 3, "lift_longer": 10}


def fit(corpus: Corpus) -> list[Channel]:
    if not corpus.is_ordered:
        return []
    lifts = _lifts(corpus)
    targets = leading_vectors(lifts, _RANK, _STEPS)
    factors = Factors.of(corpus.factored, times(lifts, targets), targets)
    first = Channel("", Method.FACTORS, Blends(), level_weights=SEQUENCE_WEIGHTS, factors=factors)
    return [
        first._replace(name=name, recency=decaying(places)) for name, places in _MEMORIES.items()
    ]


def _lifts(corpus: Corpus) -> Any:
    """From source to target. Shape: (factored movies, factored movies)."""
    sequences, size = corpus.gathered, corpus.factored.max() + 1
    rows, ages = corpus.factored[sequences.movies], sequences.ages()
    inputs, targets = sequences.inputs(SEQUENCE_WEIGHTS), sequences.targets(0.5)
    sources = ((rows != UNKNOWN) & (inputs > 0)).nonzero()[0][:: len(rows) // _MAX_ENTRIES + 1]
    cells = []
    for lag, weight in enumerate(_LAG_WEIGHTS, 1):
        at = sources[ages[sources] >= lag]
        at = at[rows[at + lag] != UNKNOWN]
        cells.append((weight * inputs[at] * targets[at + lag], rows[at], rows[at + lag]))
    values, *places = map(np.concatenate, zip(*cells, strict=True))
    counts = sparse.csr_array((values.astype(np.float32), places), (size, size))
    of_sources = counts.sum(axis=1).repeat(np.diff(counts.indptr)) / max(counts.sum(), 1e-9)
    counts.data = np.log1p(counts.data / (of_sources * counts.sum(axis=0)[counts.indices] + 1))
    return counts
