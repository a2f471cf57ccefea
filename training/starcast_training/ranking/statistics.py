"""The sums over users that the ranker is fitted from.

The *head* is the movies with the most users, between which we solve dense regressions. The rest are
the *tail*, whose links are counts of what was liked just before and after them.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from starcast_core.arrays import UNKNOWN, Array, Floats, Ints, Mask, most_frequent
from starcast_training.compute.kernels.pairs import add_lagged, add_product
from starcast_training.dataset.ratings import Side
from starcast_training.dataset.timelines import Timelines
from starcast_training.ranking.sequences import Reading, Sequences, sequences_of

TASTE_LEVEL_WEIGHTS = np.array([-0.4, 0.1, 0.6, 1.0, 1.2], np.float32)
SEQUENCE_LEVEL_WEIGHTS = np.array([-0.1, 0.6, 0.9, 1.0, 1.0], np.float32)
"""What a rating feeds each model, by its level: from the bottom of the scale to its top."""

TASTE_WINDOW = 1000
SEQUENCE_WINDOW = 30
"""How many of a user's latest ratings each model reads."""

SEQUENCE_DECAY = float(np.exp(-1 / 5))
"""What each later rating multiplies an input's weight by, in the sequence model."""

_GRAM_WINDOW = SEQUENCE_WINDOW + 10
"""Products of two inputs this far apart have decayed to nothing, and are left out of `X'X`."""

_TARGET_WEIGHTS = np.exp(-np.arange(5) / 5)
_NOT_LIKED_WEIGHT = 0.5
"""The sequence model's targets are the next five ratings, which count for less if not liked."""

_RETURN_WEIGHT = 3
"""Of a taste target after the user's first visit, which is mostly spent on what they once saw."""

_FIRST_VISIT_WEIGHT = 0.05
"""Of a like during that first visit, in the prior."""

_TAIL_WINDOW = 8
"""A movie of the tail links to those liked within this many places of it, in any history."""

_TAIL_RATINGS = 1_000_000
_TAIL_RATINGS_PER_MOVIE = (4, 100)
"""About how many ratings of the tail are sampled, evenly by movie, and the bounds for each."""


class NormalEquations(NamedTuple):
    """`X'X` and `X'Y` of a regression from movies to movies. Shapes: (head, head)."""

    gram: Floats
    cross: Floats


class Statistics:
    """`head` has the head's movies, and `head_rows` each movie's position in it, or UNKNOWN."""

    def __init__(
        self, timelines: Timelines, reading: Reading, head_size: Callable[[int], int], budget: int
    ) -> None:
        """`head_size` is given the count of pairs. The head's regressions see about `budget`."""
        self._cluster = timelines.users.cluster
        shards = self._cluster.keep(
            sequences_of, timelines.users.shards, reading, timelines.user_hashes
        )
        self._sequences = Side(self._cluster, shards, timelines.users.counts)
        self._size = timelines.ratings.n_movies
        self.movie_counts: Ints = self._sum(_count_users)
        """How many users each movie has. Shape: (movies,)."""
        count = int(self.movie_counts.sum())
        self.head = most_frequent(self.movie_counts, head_size(count))
        self.head_rows = np.full(self._size, UNKNOWN, np.int32)
        self.head_rows[self.head] = np.arange(len(self.head))
        self._share = min(1.0, budget / count)

    def taste(self) -> NormalEquations:
        """Of the regression from all that a user rated to what they liked."""
        sample = self.head_rows, len(self.head), self._share
        matrices = self._cluster.keep(_taste_matrices, self._sequences.shards, *sample)
        gram, cross = (
            _add_up(self._cluster.map(_taste_products, matrices, is_cross))
            for is_cross in (False, True)
        )
        return NormalEquations(gram, cross)

    def sequence(self) -> NormalEquations:
        """Of the regression from a user's latest ratings, at any moment, to their next few."""
        sample = self.head_rows, len(self.head), self._share
        half, cross = (
            _add_up(self._sequences.map(_sequence_products, *sample, is_cross))
            for is_cross in (False, True)
        )
        return NormalEquations(half + half.T, cross.T)

    def tail(self) -> Any:
        """Sparse counts of what was liked near each movie of the tail. Shape: (movies, movies)."""
        counts, in_tail = self.movie_counts, self.head_rows == UNKNOWN
        per_movie = np.clip(
            _TAIL_RATINGS / (1 + (in_tail & (counts > 0)).sum()), *_TAIL_RATINGS_PER_MOVIE
        )
        chances = in_tail * np.minimum(per_movie / np.maximum(counts, 1), 1)
        return sum(self._sequences.map(_tail_counts, chances))

    def liked_on_return(self) -> Floats:
        """Each movie's likes, mostly from users' later visits. Shape: (movies,)."""
        return self._sum(_weighted_likes)

    def likes(self) -> Floats:
        """Each movie's likes, and its recent ones. Shape: (2, movies)."""
        return self._sum(_likes)

    def _sum(self, function: Callable[[Sequences, int], Array]) -> Array:
        return _add_up(self._sequences.map(function, self._size))


def _add_up(matrices: Iterator[Floats]) -> Floats:
    """The sum, made in place, since each matrix is large."""
    total = next(matrices).copy()
    for matrix in matrices:
        total += matrix
    return total


def _sampled_head_rows(sequences: Sequences, head_rows: Ints, share: float) -> Ints:
    """Each entry's position in the head: UNKNOWN in the tail, or outside this share of users."""
    in_head = head_rows[sequences.movies]
    return (
        in_head
        if share == 1
        else np.where(sequences.per_entry(sequences.sample_keys < 256 * share), in_head, UNKNOWN)
    )


class _TasteMatrices(NamedTuple):
    """One shard's sparse `X` and `Y` for the taste model. Shape: (users, head)."""

    inputs: Any
    inputs_by_movie: Any
    targets: Any


def _taste_matrices(
    sequences: Sequences, head_rows: Ints, size: int, share: float
) -> _TasteMatrices:
    """`X` has the inputs of each user's latest movies, and `Y` their targets."""
    rows = _sampled_head_rows(sequences, head_rows, share)
    is_read = (rows != UNKNOWN) & (sequences.ages() < TASTE_WINDOW)

    def matrix(is_kept: Mask, values: Floats) -> Any:
        at = is_kept.nonzero()[0]
        index = values[at], rows[at], at.searchsorted(sequences.starts).astype(np.int32)
        return sparse.csr_array(index, shape=(len(sequences.sample_keys), size))

    inputs = matrix(is_read, sequences.inputs(TASTE_LEVEL_WEIGHTS))
    targets = sequences.targets()
    targets[sequences.is_returning] *= _RETURN_WEIGHT
    return _TasteMatrices(inputs, inputs.tocsc(), matrix(is_read & (targets > 0), targets))


def _taste_products(matrices: _TasteMatrices, is_cross: bool) -> Floats:
    """`X'Y` if `is_cross`, and else `X'X`. Shape: (head, head)."""
    left, right = matrices.inputs_by_movie, matrices.targets if is_cross else matrices.inputs
    out = np.zeros((left.shape[1],) * 2, np.float32)
    add_product(left.indptr, left.indices, left.data, right.indptr, right.indices, right.data, out)
    return out


def _sequence_products(
    sequences: Sequences, head_rows: Ints, size: int, share: float, is_cross: bool
) -> Floats:
    """The transpose of `X'Y` if `is_cross`, and else one triangle of `X'X`. Shape: (head, head).

    `X` has a row for each moment of each history. Its weights decay geometrically, so the sum over
    rows has a closed form in how far apart two entries are.
    """
    inputs, decay = sequences.inputs(SEQUENCE_LEVEL_WEIGHTS), SEQUENCE_DECAY
    lags = decay ** np.arange(_GRAM_WINDOW)
    if is_cross:
        later = sequences.targets(_NOT_LIKED_WEIGHT)
        lags = np.append(0, np.convolve(lags, _TARGET_WEIGHTS)[:SEQUENCE_WINDOW])
    else:
        decay_sums = np.append(0, np.cumsum(lags**2)).astype(np.float32)
        later = inputs * decay_sums.take(sequences.ages(), mode="clip")
        lags[0] /= 2  # The caller adds the transpose.
    out = np.zeros((size, size), np.float32)
    in_head = _sampled_head_rows(sequences, head_rows, share)
    add_lagged(sequences.starts, in_head, later, inputs, lags.astype(np.float32), out)
    return out


def _tail_counts(sequences: Sequences, chances: Floats) -> Any:
    """One shard's part of `Statistics.tail`. `chances` samples each movie's ratings."""
    chance = chances[sequences.movies]
    at = (np.random.default_rng(len(chance)).random(len(chance), np.float32) < chance).nonzero()[0]
    users = sequences.starts.searchsorted(at, "right")
    near = at[:, None] + np.delete(np.arange(-_TAIL_WINDOW, _TAIL_WINDOW + 1), _TAIL_WINDOW)
    valid = (near >= sequences.starts[users - 1, None]) & (near < sequences.starts[users, None])
    targets = sequences.targets()
    valid[valid] = targets[near[valid]] > 0
    counts, near = valid.sum(axis=1), near[valid]
    inputs = np.maximum(sequences.inputs(TASTE_LEVEL_WEIGHTS)[at], 0) / chance[at]
    amounts = np.repeat(inputs.astype(np.float32), counts) * targets[near]
    cells = np.repeat(sequences.movies[at], counts), sequences.movies[near]
    return sparse.csr_array((amounts, cells), shape=(len(chances),) * 2)


def _count_users(sequences: Sequences, size: int) -> Array:
    return np.bincount(sequences.movies, minlength=size)


def _likes(sequences: Sequences, size: int) -> Array:
    targets = sequences.targets()
    of_entries = targets, targets * sequences.is_recent
    return np.array([np.bincount(sequences.movies, own, size) for own in of_entries], float)


def _weighted_likes(sequences: Sequences, size: int) -> Array:
    """One shard's part of `liked_on_return`. A user counts less the more movies they have."""
    weights = sequences.per_entry(np.maximum(np.diff(sequences.starts), 1) ** -0.5)
    weights *= np.where(sequences.is_returning, 1, _FIRST_VISIT_WEIGHT)
    return np.bincount(sequences.movies, weights * sequences.targets(), size).astype(float)
