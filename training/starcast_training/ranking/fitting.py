"""From statistics to a `Ranker`.

The head's links are ridge regressions, `B = (X'X + diag(lambda + diag(X'X)))^-1 X'Y`, with the
taste model's diagonal held at zero as in EASE (Steck, 2019). The tail's are shrunk counts of
co-occurrence. Each movie keeps only its strongest links.
"""

from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from starcast_core.arrays import Floats, Ints, starts_of
from starcast_core.data.times import NO_TIME
from starcast_core.options import Preset
from starcast_core.ranking.content import Content
from starcast_core.ranking.links import Links
from starcast_core.ranking.ranker import Blend, Channel, Ranker
from starcast_training.dataset.timelines import Timelines
from starcast_training.ranking import statistics
from starcast_training.ranking.field_weights import field_weights
from starcast_training.ranking.goals import Goal, first_worths
from starcast_training.ranking.popularity import normalized
from starcast_training.ranking.sequences import Reading, level_bounds
from starcast_training.ranking.statistics import NormalEquations, Statistics

HEAD_LINKS, TAIL_LINKS = 200, 60
"""How many links a movie keeps. A list takes time in proportion."""

_HEAD_SIZES = ((3_000_000, 4000), (200_000, 3000), (0, 2000))
"""From so many pairs on, the head has this many movies. Solving takes the cube of that."""

_PRESETS = {"fast": (0.5, 4e6), "default": (1, 10e6), "best": (1.5, 40e6)}
"""What each multiplies the head's size by, and about how many pairs its regressions see."""

_SEQUENCE_LAMBDA = 100
"""Unlike the taste model's, it is not tuned for each run, which saves a solve."""

_POPULARITY_POWER = -0.25
"""How far `Ranker.similar` discounts a link for the popularity of its target."""

_TASTE_DECAY = 20
"""Over this many later ratings, a rating's weight falls most of the way to `old_ratings`."""

_TIE_BREAK = 0.01
"""This much of the prior is always there, to order the movies that no link reaches."""

_NORM_FLOOR = 0.02
"""`Channel.norm_floor`, as a share of the squared norm of a typical head movie's links."""

_BLOCK_ROWS = 256
"""Rows whose strongest links are found at once, which bounds the memory that it takes."""


class BlendParams(NamedTuple):
    """How one kind of visit mixes its scores. They appear under these names in a run's report."""

    taste_lambda: float
    old_ratings: float
    """What a long-past rating counts for in the taste model, beside the latest."""
    sequence: float
    """The sequence model's weight. The taste model's is 1."""
    prior: float
    """The weight of what is liked on return visits or, if negative, against what is popular."""
    revisits: float = 0
    repeats: float = 0.3
    """See `Blend`. These two, and `worths`, matter only for users with events."""
    worths: tuple[float, ...] = ()
    """Of each kind, by code. If it is empty, they are the factory's `first_worths`."""


class RankerFactory:
    """Makes a ranker for any of the `candidates`, and solves each regression only once."""

    def __init__(
        self,
        timelines: Timelines,
        goal: Goal,
        preset: Preset,
        candidates: list[BlendParams],
        recent_after: int = NO_TIME,
    ) -> None:
        ratings, (multiple, budget) = timelines.ratings, _PRESETS[preset]

        def head_size(pairs: int) -> int:
            return int(multiple * next(size for least, size in _HEAD_SIZES if pairs >= least))

        self._threads, self._kinds = ratings.cluster.local, goal.kinds
        self._level_bounds = level_bounds(ratings.scale_in_use if ratings.count else None)
        self.first_worths = first_worths(timelines, goal)
        reading = Reading(self._level_bounds, goal.liked, self.first_worths, recent_after)
        self.statistics = Statistics(timelines, reading, head_size, int(budget))
        self._counts = self.statistics.movie_counts
        self._prior = normalized(self.statistics.liked_on_return())
        self._links = self._solve(candidates)
        self._cold_rows = np.flatnonzero(self._counts == 0)
        weights = field_weights(ratings.movie_features, next(iter(self._links.values())))
        self._content = Content.of(
            ratings.catalogue, ratings.movie_features, weights, self._cold_rows
        )

    def ranker(self, same: BlendParams, new: BlendParams, trending: Floats | None = None) -> Ranker:
        """The ranker with these blends for the two kinds of visit."""
        return Ranker(
            same_visit=self._blend(same),
            new_visit=self._blend(new),
            level_bounds=self._level_bounds,
            trending=self._prior if trending is None else trending,
            inverse_popularity=self._inverse_popularity,
            cold_rows=self._cold_rows,
            content=self._content,
            kinds=self._kinds,
        )

    def _solve(self, candidates: list[BlendParams]) -> dict[float | None, Links]:
        """The taste model's links by their lambda, and under None the sequence model's."""
        stats = self.statistics
        lambdas: list[float | None] = [*sorted({params.taste_lambda for params in candidates})]
        equations = dict.fromkeys(lambdas, stats.taste())
        tail = _strongest_of_sparse(stats.tail(), TAIL_LINKS)
        if any(params.sequence for params in candidates):
            equations[None] = stats.sequence()

        def links(taste_lambda: float | None) -> Links:
            penalty = taste_lambda or _SEQUENCE_LAMBDA
            weights = _ridge(
                equations[taste_lambda], penalty, constrain_diagonal=taste_lambda is not None
            )
            head = _strongest_of_head(weights, stats.head, tail.shape)
            del weights
            # What the regression would divide a count by, if no two movies were correlated.
            shrink = sparse.diags_array(1 / (penalty + 2 * self._counts), dtype="f")
            return Links.of((head + shrink @ tail).tocsr())

        solved = self._threads.map(links, list(equations))
        return dict(zip(equations, solved, strict=True))

    @cached_property
    def _inverse_popularity(self) -> Floats:
        return ((1 + self._counts) ** _POPULARITY_POWER).astype(np.float32)

    def _blend(self, params: BlendParams) -> Blend:
        ages = np.arange(statistics.TASTE_WINDOW, dtype=np.float32)[::-1]
        recency = params.old_ratings + (1 - params.old_ratings) * np.exp(-ages / _TASTE_DECAY)
        decayed = statistics.SEQUENCE_DECAY ** ages[-statistics.SEQUENCE_WINDOW :]
        taste = self._links[params.taste_lambda]
        sequence = self._links[None] if params.sequence else taste
        prior = self._prior if params.prior >= 0 else normalized(self._counts)
        return Blend(
            params.prior * prior + _TIE_BREAK * self._prior,
            self._channel(taste, statistics.TASTE_LEVEL_WEIGHTS, recency, 1.0),
            self._channel(sequence, statistics.SEQUENCE_LEVEL_WEIGHTS, decayed, params.sequence),
            np.array(params.worths, np.float32) if params.worths else self.first_worths,
            params.revisits,
            params.repeats,
        )

    def _channel(self, links: Links, by_level: Floats, by_age: Floats, weight: float) -> Channel:
        typical = float(np.median(links.squared_norms[self.statistics.head]))
        return Channel(links, by_level, by_age, weight, _NORM_FLOOR * typical + 1e-12)


def _ridge(equations: NormalEquations, penalty: float, constrain_diagonal: bool) -> Floats:
    """The matrix `B` above, with a zero diagonal. Shape: (head, head).

    With `constrain_diagonal`, each movie is regressed on only the others. Otherwise its link to
    itself is simply dropped afterwards.
    """
    system = equations.gram.T.copy("F")
    system[np.diag_indices_from(system)] += penalty + equations.gram.diagonal()
    cholesky, _ = lapack.spotrf(system, lower=1, overwrite_a=1)
    lower, _ = lapack.spotri(cholesky, lower=1, overwrite_c=1)
    inverse = lower + lower.T
    inverse[np.diag_indices_from(inverse)] /= 2
    del system, cholesky, lower
    weights: Floats = inverse @ equations.cross
    if constrain_diagonal:
        inverse *= weights.diagonal() / inverse.diagonal()
        weights -= inverse
    np.fill_diagonal(weights, 0)
    return weights


def _strongest_of_head(weights: Floats, head: Ints, shape: tuple[int, int]) -> Any:
    """Each row's HEAD_LINKS weights of the largest magnitude, as a CSR array over all movies."""
    count = min(HEAD_LINKS, len(head))
    blocks = np.array_split(weights, len(head) // _BLOCK_ROWS + 1)
    best = np.vstack([np.argpartition(np.abs(block), -count)[:, -count:] for block in blocks])
    cells = np.repeat(head, count), head[best].ravel()
    return sparse.csr_array((np.take_along_axis(weights, best, 1).ravel(), cells), shape=shape)


def _strongest_of_sparse(matrix: Any, count: int) -> Any:
    """The CSR array with only the `count` largest values of each row."""
    lengths, kept = np.diff(matrix.indptr), np.ones(matrix.nnz, np.bool_)
    for start, stop in pairwise(matrix.indptr.tolist()):
        if stop - start > count:
            kept[start + matrix.data[start:stop].argpartition(-count)[:-count]] = False
    starts = starts_of(np.minimum(lengths, count)).astype(np.int32)
    return sparse.csr_array((matrix.data[kept], matrix.indices[kept], starts), shape=matrix.shape)
