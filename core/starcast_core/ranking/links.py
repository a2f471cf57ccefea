"""The weights of an item-to-item model: a sparse matrix from movie to movie."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from starcast_core.arrays import Array, Floats, Ints, starts_of


class Links(NamedTuple):
    """A *link* is what one movie of a history, the *source*, adds to the score of a *target*.

    Links from genres to movies, or from movies to their features, have the same form.
    """

    spans: Ints
    """Each source's start and stop in `targets` and `weights`. Shape: (sources + 1, 2)."""
    targets: Ints
    weights: Floats
    squared_norms: Floats
    """The sum of each source's squared weights. Shape: (sources + 1,)."""

    @classmethod
    def of(cls, matrix: Any) -> Links:
        """From a SciPy CSR array with a row for each source and a column for each target."""
        sources = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
        return cls.strongest_first(sources, matrix.indices, matrix.data, matrix.shape[0])

    @classmethod
    def of_cells(cls, sources: Ints, targets: Ints, weights: Floats, height: int) -> Links:
        """From each link's source, target and weight. There are `height` sources, and the links of
        each keep their order."""
        order = sources.argsort(kind="stable")
        starts = starts_of(np.bincount(sources, minlength=height))
        spans = np.column_stack([np.append(starts[:-1], 0), np.append(starts[1:], 0)])
        squared_norms = np.bincount(sources, weights**2, height + 1).astype(np.float32)
        targets, weights = targets[order].astype(np.int32), weights[order].astype(np.float32)
        return cls(spans.astype(np.int32), targets, weights, squared_norms)

    @classmethod
    def of_parts(cls, parts: Iterable[Sequence[Array]], height: int) -> Links:
        """`of_cells`, for one part or more that each have sources, targets and weights."""
        sources, targets, weights = map(np.concatenate, zip(*parts, strict=True))
        return cls.of_cells(sources, targets, weights, height)

    @classmethod
    def strongest_first(cls, sources: Ints, targets: Ints, weights: Floats, height: int) -> Links:
        """`of_cells`, with each source's links in descending order of magnitude."""
        order = np.argsort(-np.abs(weights), kind="stable")
        return cls.of_cells(sources[order], targets[order], weights[order], height)

    @classmethod
    def stacked(cls, parts: Sequence[Links]) -> Links:
        """One after another. Each part keeps its last source, UNKNOWN, which has no links."""
        firsts = starts_of([len(part.targets) for part in parts]).tolist()
        moved = [
            part._replace(spans=part.spans + at) for part, at in zip(parts, firsts, strict=False)
        ]
        return cls._make(map(np.concatenate, zip(*moved, strict=True)))

    def first(self, most: int) -> Links:
        """With only the first so many links of each source."""
        sources, targets, weights = self.cells()
        is_kept = np.arange(len(sources)) - self.spans[sources, 0] < most
        return Links.of_cells(
            sources[is_kept], targets[is_kept], weights[is_kept], len(self.spans) - 1
        )

    def cells(self) -> tuple[Ints, Ints, Floats]:
        """Each link's source, target and weight."""
        lengths = self.spans[:, 1] - self.spans[:, 0]
        return np.repeat(np.arange(len(lengths)), lengths), self.targets, self.weights

    def of_source(self, source: int) -> tuple[Ints, Floats]:
        """The targets and the weights of one source's links."""
        span = slice(*self.spans[source].tolist())
        return self.targets[span], self.weights[span]


NO_LINKS = Links.of_cells(np.empty(0, int), np.empty(0, int), np.empty(0), 0)
