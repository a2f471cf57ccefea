"""The sums over users that the ranker is fitted from.

The *head* is the most rated movies, between which we solve dense regressions. The rest are the
*tail*, whose links are counts of what was liked just before and after them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from starcast_core.arrays import UNKNOWN, Array, Floats, Ints, Mask, most_frequent
from starcast_core.data.scale import Scale
from starcast_core.data.times import NO_TIME, VISIT_GAP
from starcast_training.compute.kernels.pairs import add_lagged, add_product
from starcast_training.dataset.ratings import Ratings, Side
from starcast_training.dataset.shards import Shard
from starcast_training.dataset.splits import in_order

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


def level_bounds(scale: Scale) -> Floats:
    """The four ratings that divide a scale into five levels, as a scale of five stars has."""
    return np.array([scale.low + scale.width * eighths / 8 for eighths in (1, 3, 5, 7)], np.float32)


@dataclass(frozen=True, eq=False)
class Sequences:
    """A shard of users, with each one's entries oldest first. `starts` is that of the shard."""

    starts: Ints
    movies: Ints
    levels: Ints
    """Of each rating: see `level_bounds`."""
    liked: Mask
    returning: Mask
    """Whether each entry is dated over VISIT_GAP after its user's first, or that one is undated."""
    sample_keys: Ints
    """A random byte for each user, by which large data is sampled."""

    def per_entry(self, of_user: Array) -> Array:
        """Repeat each user's value for each of their entries. Shape: (entries,)."""
        return np.repeat(of_user, np.diff(self.starts))

    def ages(self) -> Ints:
        """For each entry, how many later ones its user has. Shape: (entries,)."""
        ages: Ints = self.per_entry(self.starts[1:] - 1) - np.arange(len(self.movies))
        return ages


class NormalEquations(NamedTuple):
    """`X'X` and `X'Y` of a regression from movies to movies. Shapes: (head, head)."""

    gram: Floats
    cross: Floats


class Statistics:
    """`head` has the head's movies, and `head_rows` each movie's position in it, or UNKNOWN."""

    def __init__(self, ratings: Ratings, head_size: int, budget: int) -> None:
        """The head's regressions see a sample of users who have about `budget` ratings."""
        self.ratings = ratings
        self.head = most_frequent(ratings.movie_counts, head_size)
        self.head_rows = np.full(ratings.n_movies, UNKNOWN, np.int32)
        self.head_rows[self.head] = np.arange(len(self.head))
        self._share = min(1.0, budget / ratings.count)
        keys = ratings.user_hashes, ratings.movie_hashes
        sequences = ratings.cluster.keep(
            _sequences_of, ratings.by_user, ratings.scale_in_use, *keys
        )
        self._sequences = Side(ratings.cluster, sequences, ratings.user_counts)

    def taste(self) -> NormalEquations:
        """Of the regression from all that a user rated to what they liked."""
        sample = self.head_rows, len(self.head), self._share
        matrices = self.ratings.cluster.keep(_taste_matrices, self._sequences.shards, *sample)
        gram, cross = (
            _add_up(self.ratings.cluster.map(_taste_products, matrices, is_cross))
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
        counts, in_tail = self.ratings.movie_counts, self.head_rows == UNKNOWN
        per_movie = np.clip(
            _TAIL_RATINGS / (1 + (in_tail & (counts > 0)).sum()), *_TAIL_RATINGS_PER_MOVIE
        )
        chances = in_tail * np.minimum(per_movie / np.maximum(counts, 1), 1)
        return sum(self._sequences.map(_tail_counts, chances))

    def liked_on_return(self) -> Floats:
        """Each movie's likes, mostly from users' later visits. Shape: (movies,)."""
        liked: Floats = sum(self._sequences.map(_weighted_likes, self.ratings.n_movies))  # type: ignore[assignment]
        return liked


def _add_up(matrices: Iterator[Floats]) -> Floats:
    """The sum, made in place, since each matrix is large."""
    total = next(matrices).copy()
    for matrix in matrices:
        total += matrix
    return total


def _sequences_of(shard: Shard, scale: Scale, user_hashes: Array, movie_hashes: Array) -> Sequences:
    movies, values, times = in_order(shard, user_hashes, movie_hashes)
    first = np.repeat(times[shard.starts[:-1]], shard.counts())
    return Sequences(
        shard.starts,
        movies,
        level_bounds(scale).searchsorted(values).astype(np.uint8),
        values >= scale.liked,
        (times > first + VISIT_GAP) & (times != NO_TIME),
        user_hashes[shard.span].astype(np.uint8),
    )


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
    """`X` has the level weights of each user's latest ratings, and `Y` those that were liked."""
    rows = _sampled_head_rows(sequences, head_rows, share)
    is_read = (rows != UNKNOWN) & (sequences.ages() < TASTE_WINDOW)

    def matrix(is_kept: Mask, values: Floats) -> Any:
        at = is_kept.nonzero()[0]
        index = values[at], rows[at], at.searchsorted(sequences.starts).astype(np.int32)
        return sparse.csr_array(index, shape=(len(sequences.sample_keys), size))

    inputs = matrix(is_read, TASTE_LEVEL_WEIGHTS[sequences.levels])
    weights = np.where(sequences.returning, np.float32(_RETURN_WEIGHT), np.float32(1))
    return _TasteMatrices(inputs, inputs.tocsc(), matrix(is_read & sequences.liked, weights))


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
    inputs, decay = SEQUENCE_LEVEL_WEIGHTS[sequences.levels], SEQUENCE_DECAY
    lags = decay ** np.arange(_GRAM_WINDOW)
    if is_cross:
        later = np.where(sequences.liked, np.float32(1), np.float32(_NOT_LIKED_WEIGHT))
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
    valid &= sequences.liked.take(near, mode="clip")
    counts = valid.sum(axis=1)
    amounts = (np.maximum(TASTE_LEVEL_WEIGHTS[sequences.levels[at]], 0) / chance[at]).astype(
        np.float32
    )
    cells = np.repeat(sequences.movies[at], counts), sequences.movies[near[valid]]
    return sparse.csr_array((np.repeat(amounts, counts), cells), shape=(len(chances),) * 2)


def _weighted_likes(sequences: Sequences, size: int) -> Array:
    """One shard's part of `liked_on_return`. A user counts less the more they have rated."""
    weights = sequences.per_entry(np.diff(sequences.starts) ** -0.5) * np.where(
        sequences.returning, 1, _FIRST_VISIT_WEIGHT
    )
    return np.bincount(sequences.movies, weights * sequences.liked, size)
