"""The weights of an item-to-item model: a sparse matrix from movie to movie."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from starcast_core.arrays import Floats, Ints, starts_of
from starcast_core.ranking.sparse_kernels import add_rows, multiply_rows, take_rows


@dataclass(frozen=True, eq=False)
class Links:
    """A *link* is what one movie of a history, the source, adds to the score of another.

    `Content` holds its links from movies to features, and back, in the same form.
    """

    spans: Ints
    """Each source's start and stop in `targets` and `weights`. Shape: (movies + 1, 2)."""
    targets: Ints
    weights: Floats
    squared_norms: Floats
    """The sum of each source's squared weights. Shape: (movies + 1,)."""

    @classmethod
    def of(cls, matrix: Any) -> Self:
        """From a SciPy CSR array with a row for each source and a column for each target."""
        sources = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
        return cls.of_cells(sources, matrix.indices, matrix.data, matrix.shape[0])

    @classmethod
    def of_cells(cls, sources: Ints, targets: Ints, weights: Floats, height: int) -> Self:
        """From each link's source, target and weight, in any order. There are `height` sources."""
        order = sources.argsort(kind="stable")
        starts = starts_of(np.bincount(sources, minlength=height))
        spans = np.column_stack([np.append(starts[:-1], 0), np.append(starts[1:], 0)])
        squared_norms = np.bincount(sources, weights**2, height + 1).astype(np.float32)
        targets, weights = targets[order].astype(np.int32), weights[order].astype(np.float32)
        return cls(spans.astype(np.int32), targets, weights, squared_norms)

    def of_source(self, source: int) -> tuple[Ints, Floats]:
        """The targets and the weights of one source's links."""
        span = slice(*self.spans[source].tolist())
        return self.targets[span], self.weights[span]

    def add_to(self, scores: Floats, sources: Ints, amounts: Floats) -> None:
        """Add each source's links, times its amount, to the float32 `scores` of all movies."""
        order = sources.argsort()[::-1]
        spans = self.spans.take(sources.take(order), axis=0)
        add_rows(spans, amounts.take(order), self.targets, self.weights, scores)

    def times(self, vector: Floats) -> Floats:
        """Each source's weights times a float32 vector over the targets. Shape: (sources,)."""
        return multiply_rows(self.spans[:-1], self.targets, self.weights, vector)

    def between(self, sources: Ints, targets: Ints) -> Floats:
        """The weights from these sources to these distinct targets. Shape: (sources, targets)."""
        spans = self.spans.take(sources, axis=0)
        stops, reached, weights = take_rows(spans, self.targets, self.weights)
        is_wanted = np.zeros(len(self.spans), np.bool_)
        is_wanted[targets] = True
        hits = is_wanted.take(reached).nonzero()[0]
        column_of = np.empty(len(self.spans), np.intp)
        column_of[targets] = np.arange(len(targets))
        table = np.zeros((len(sources), len(targets)), np.float32)
        table[stops.searchsorted(hits, "right"), column_of.take(reached.take(hits))] = weights[hits]
        return table
