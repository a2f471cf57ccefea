"""The weights of an item-to-item model: a sparse matrix from movie to movie."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from starcast_core.arrays import Floats, Ints
from starcast_core.ranking.sparse_kernels import add_rows, take_rows


@dataclass(frozen=True, eq=False)
class Links:
    """A *link* is what having rated one movie, the source, adds to the score of another."""

    spans: Ints
    """Each source's start and stop in `targets` and `weights`. Shape: (movies + 1, 2)."""
    targets: Ints
    weights: Floats
    squared_norms: Floats
    """The sum of each source's squared weights. Shape: (movies + 1,)."""

    @classmethod
    def of(cls, matrix: Any) -> Self:
        """From a SciPy CSR array with a row for each source and a column for each target."""
        starts = matrix.indptr
        spans = np.column_stack([np.append(starts[:-1], 0), np.append(starts[1:], 0)])
        squared_norms = np.append(matrix.power(2).sum(axis=1), 0).astype(np.float32)
        targets, weights = matrix.indices.astype(np.int32), matrix.data.astype(np.float32)
        return cls(spans.astype(np.int32), targets, weights, squared_norms)

    def add_to(self, scores: Floats, sources: Ints, amounts: Floats) -> None:
        """Add each source's links, times its amount, to the float32 `scores` of all movies."""
        order = sources.argsort()[::-1]
        spans = self.spans.take(sources.take(order), axis=0)
        add_rows(spans, amounts.take(order), self.targets, self.weights, scores)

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
