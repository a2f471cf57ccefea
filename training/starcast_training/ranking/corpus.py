"""The *corpus*: some users' timelines, and all about them that more than one channel needs."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np

from starcast_core.arrays import UNKNOWN, Array, Ints, most_frequent
from starcast_core.features.matrix import Block
from starcast_core.options import Preset
from starcast_core.ranking.content import Content
from starcast_core.ranking.links import Links
from starcast_core.ranking.ranker import Movies
from starcast_training.dataset.ratings import Side
from starcast_training.dataset.timelines import Timelines
from starcast_training.ranking import popularity
from starcast_training.ranking.audiences import telling_fields
from starcast_training.ranking.field_weights import field_weights
from starcast_training.ranking.neighbours import cosines
from starcast_training.ranking.sequences import Coding, Sequences, sequences_of

_HEAD_SIZES = ((3_000_000, 4000), (200_000, 3000), (120_000, 2000), (0, 1300))
"""From so many pairs on, the head has this many movies. Solving takes the cube of that."""

_PRESETS = {"fast": (0.5, 2e6), "default": (1, 5e6), "best": (1.5, 20e6)}
"""What each multiplies the head's size by, and about how many pairs are sampled."""

_MAX_FACTORED = 50_000

_RARE_ENTRIES, _AROUND_RARE = 20, 8
"""However few users are sampled, a movie keeps about so many entries, and so many either side."""


class Corpus:
    """`movies` is `Ranker.movies`. The *head* is the movies with the most users: `head` has their
    rows, and `head_rows` each movie's position in it, or UNKNOWN."""

    def __init__(
        self,
        timelines: Timelines,
        coding: Coding,
        is_ordered: bool,
        preset: Preset,
        described: Movies,
    ) -> None:
        """`described` has all of `Movies` that the catalogue alone decides."""
        self.timelines, self.coding, self.preset = timelines, coding, preset
        self.cluster, self.size = timelines.users.cluster, timelines.ratings.n_movies
        self.is_ordered = is_ordered
        shards = self.cluster.keep(sequences_of, timelines.users.shards, coding)
        self.sequences = Side(self.cluster, shards, timelines.users.counts)
        self.movies, self.trends, self.of_periods = popularity.measure(
            timelines, self.sequences, coding, described, is_ordered
        )
        counts, (multiple, budget) = self.movies.counts, _PRESETS[preset]
        pairs = int(counts.sum())
        self.head = most_frequent(
            counts, int(multiple * next(size for least, size in _HEAD_SIZES if pairs >= least))
        )
        self.head_rows = _positions_in(self.head, self.size)
        self.factored = _positions_in(most_frequent(counts, _MAX_FACTORED), self.size)
        """Likewise, among the movies that get factors."""
        self._share = min(1.0, budget / max(pairs, 1))
        self.sampled = shards
        """Shards of `Sequences`: all users or, in large data, a sample."""
        if self._share < 1:
            self.sampled = self.cluster.keep(
                _sampled, shards, timelines.user_hashes, self._share, None
            )

    def sum_sampled(self, function: Callable[..., Array], *args: Any) -> Array:
        """The sum of `function(sequences, *args)` over the sampled shards."""
        return add_up(self.cluster.map(function, self.sampled, *args))

    @cached_property
    def gathered(self) -> Sequences:
        """The sampled users in one piece, with what others had around the rarest movies."""
        counts = np.maximum(self.movies.counts, 1)
        each = min(_RARE_ENTRIES, _PRESETS[self.preset][1] / (2 * _AROUND_RARE * len(counts)))
        chances = np.maximum(each / counts - self._share, 0)
        parts = self.sequences.map(_sampled, self.timelines.user_hashes, self._share, chances)
        return Sequences.joined(list(parts))

    @cached_property
    def similarities(self) -> Links:
        """Between movies that the same users liked."""
        return cosines(self.cluster, self.gathered, self.size, self.is_ordered)

    @cached_property
    def content(self) -> Content:
        ratings = self.timelines.ratings
        weights = field_weights(ratings.movie_features, self.similarities)
        return Content.of(ratings.catalogue, ratings.movie_features, weights, self.movies.counts)

    @cached_property
    def audiences(self) -> dict[str, Block]:
        """The fields of users that say anything of what they like."""
        fields = self.timelines.user_features
        return telling_fields(fields, self.gathered, self.head) if fields.blocks else {}


def _positions_in(movies: Ints, size: int) -> Ints:
    positions = np.full(size, UNKNOWN, np.int32)
    positions[movies] = np.arange(len(movies))
    return positions


def add_up(arrays: Iterable[Array]) -> Array:
    """The sum, made in place, since each array is large."""
    rest = iter(arrays)
    total = next(rest).copy()
    for array in rest:
        total += array
    return total


def _sampled(
    sequences: Sequences, user_hashes: Array, share: float, chances: Array | None
) -> Sequences:
    """This share of the users and, by each movie's chance, the entries around one of it."""
    if share == 1:
        return sequences
    is_kept = sequences.per_entry(user_hashes[sequences.users].astype(np.uint8) < 256 * share)
    if chances is not None:
        draws = np.random.default_rng(len(is_kept)).random(len(is_kept), np.float32)
        drawn: Ints = (draws < chances[sequences.movies]).nonzero()[0]
        around = drawn[:, None] + np.arange(-_AROUND_RARE, _AROUND_RARE + 1)
        is_kept[around.clip(0, len(is_kept) - 1)] = True
    return sequences.only(is_kept)
