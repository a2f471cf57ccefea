"""Ridge regressions from a user's latest movies, at any moment, to their next few."""

import numpy as np

from starcast_core.arrays import Floats, Ints
from starcast_core.ranking.channels import SEQUENCE_WEIGHTS, Blends, Channel, Method, decaying
from starcast_training.compute.kernels.pairs import add_lagged
from starcast_training.ranking import ridge
from starcast_training.ranking.corpus import Corpus
from starcast_training.ranking.sequences import Sequences

_MEMORIES = {"sequence_short": (1.5, Blends(1, 0.2)), "sequence_long": (6, Blends(1, 0.6))}
"""Over how many places an input's weight falls to 1 / e, and the channel's first weights."""

_PENALTY, _DIAGONAL_SHARE = 50, 0.5

TARGET_WEIGHTS = np.array([1, 0.6, 0.4])
NOT_LIKED_WEIGHT = 0.5
"""The targets are the next movies, which count for less if they were not liked."""


def fit(corpus: Corpus) -> list[Channel]:
    channels = []
    for name, (places, blends) in _MEMORIES.items() if corpus.is_ordered else ():
        weights = ridge.solve(
            equations(corpus, places), _PENALTY, _DIAGONAL_SHARE, constrain_diagonal=False
        )
        links = ridge.strongest(weights, corpus.head, corpus.size)
        channels.append(
            Channel(
                name, Method.MOVIE_LINKS, blends, links, decaying(places), SEQUENCE_WEIGHTS, 2500
            )
        )
    return channels


def equations(corpus: Corpus, places: float) -> ridge.NormalEquations:
    head = corpus.head_rows, len(corpus.head)
    half, cross = (corpus.sum_sampled(_products, *head, places, own) for own in (False, True))
    return ridge.NormalEquations(half + half.T, cross.T)


def _products(
    sequences: Sequences, head_rows: Ints, size: int, places: float, is_cross: bool
) -> Floats:
    """The transpose of `X'Y` if `is_cross`, and else one triangle of `X'X`. Shape: (head, head).

    `X` has a row for each moment of each history. Its weights decay geometrically, so the sum over
    rows has a closed form in how far apart two entries are.
    """
    inputs, lags = sequences.inputs(SEQUENCE_WEIGHTS), decaying(places, window=int(8 * places))
    if is_cross:
        later = sequences.targets(NOT_LIKED_WEIGHT)
        lags = np.append(0, np.convolve(lags, TARGET_WEIGHTS))
    else:
        decay_sums = np.append(0, np.cumsum(lags**2)).astype(np.float32)
        later = inputs * decay_sums.take(sequences.ages(), mode="clip")
        lags[0] /= 2  # The caller adds the transpose.
    out = np.zeros((size, size), np.float32)
    in_head = head_rows[sequences.movies]
    add_lagged(sequences.starts, in_head, later, inputs, lags.astype(np.float32), out)
    return out
