"""*Shards*: blocks of consecutive rows of the sparse rating matrix, and how they are made.

An *entry* is one rating: a cell of that matrix, with its value and time. Events travel as entries
too, whose value is the code of their kind.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from starcast_core.arrays import Array, Floats, Ints, starts_of
from starcast_core.data.times import NO_TIME

_SMALL_PAIR, _MAX_SMALL_PAIRS, _LARGE_PAIR = 250_000, 8, 4_000_000
"""Shards come in pairs, so that two cores finish together. There is a pair for each 250,000
ratings up to eight pairs, and then for each 4,000,000, which bounds a task's memory."""

_ROW_COST = 16
"""A row counts as this many entries more, since it takes a solve however short it is."""


class Entries(NamedTuple):
    """Entries in no particular order. Each array has the shape (entries,)."""

    rows: Ints
    columns: Ints
    values: Floats
    times: Ints

    @classmethod
    def join(cls, pieces: Sequence[Entries]) -> Self:
        return cls(*(np.concatenate(column) for column in zip(*pieces, strict=True)))

    def take(self, which: Array | slice) -> Entries:
        """Those at these positions, or where this mask is true."""
        return Entries._make(column[which] for column in self)


@dataclass(frozen=True, eq=False)
class Shard:
    """Rows from `first` on, in compressed sparse row form, each row's columns ascending.

    Rows are users and columns are movies, or the other way round. A row may be empty.
    `starts` and `times` are int64, `columns` int32 and `values` float32.
    """

    first: int
    width: int
    starts: Ints
    columns: Ints
    values: Floats
    times: Ints

    @property
    def height(self) -> int:
        return len(self.starts) - 1

    @property
    def span(self) -> slice:
        """This shard's rows within a table of all rows."""
        return slice(self.first, self.first + self.height)

    def counts(self) -> Ints:
        """How many entries each row has. Shape: (height,)."""
        return np.diff(self.starts)

    def rows(self) -> Ints:
        """The row of each entry, in the whole matrix. Shape: (entries,)."""
        return np.repeat(np.arange(self.span.start, self.span.stop, dtype=np.int32), self.counts())

    def row_totals(self, values: Array) -> Floats:
        """The float64 sum over each row of `values`, one for each entry. Shape: (height,)."""
        totals = np.zeros(self.height)
        filled = self.counts() > 0
        totals[filled] = np.add.reduceat(values, self.starts[:-1][filled], dtype=np.float64)
        return totals

    def entries(self) -> Entries:
        return Entries(self.rows(), self.columns, self.values, self.times)

    def matrix(self, values: Array | None = None) -> Any:
        """A SciPy CSR array of the ratings, or of other values in their cells."""
        data = self.values if values is None else values
        index = (data, self.columns, self.starts.astype(np.int32))
        return sparse.csr_array(index, shape=(self.height, self.width))


class ShardBounds(NamedTuple):
    """The first row and the size of a shard that is yet to be built."""

    first: int
    height: int
    width: int


def plan_shards(counts: Ints, width: int) -> list[ShardBounds]:
    """Divide rows that have these numbers of entries into shards of about equal work.

    The machine has no say in it, so that a seed gives the same run anywhere.
    """
    total = int(counts.sum())
    pairs = max(1, min(total // _SMALL_PAIR, _MAX_SMALL_PAIRS), total // _LARGE_PAIR)
    work = starts_of(counts + _ROW_COST)
    inner = np.searchsorted(work, np.arange(1, 2 * pairs) * (work[-1] / (2 * pairs)))
    edges = np.unique([0, *inner, len(counts)]).tolist()
    return [ShardBounds(a, b - a, width) for a, b in pairwise(edges)] or [ShardBounds(0, 0, width)]


def scatter(entries: Entries, layout: Sequence[ShardBounds]) -> list[Entries]:
    """The entries that belong in each shard of the layout, in the order that they had."""
    heights = [bounds.height for bounds in layout]
    targets = np.repeat(np.arange(len(layout), dtype=np.uint16), heights)[entries.rows]
    order = np.argsort(targets, kind="stable")
    starts = starts_of(np.bincount(targets, minlength=len(layout)))
    return [entries.take(order[a:b]) for a, b in pairwise(starts)]


def build_shard(bounds: ShardBounds, *pieces: Entries) -> Shard:
    """Sort the entries of these pieces, no two of which share a cell, into a shard."""
    entries = Entries.join(pieces)
    cells = (entries.rows - np.int32(bounds.first), entries.columns)
    positions = np.arange(len(entries.rows), dtype=np.int32)
    order = sparse.coo_array((positions, cells), shape=(bounds.height, bounds.width)).tocsr()
    return Shard(
        bounds.first,
        bounds.width,
        order.indptr.astype(np.int64),
        order.indices.astype(np.int32, copy=False),
        entries.values[order.data].astype(np.float32, copy=False),
        entries.times[order.data].astype(np.int64, copy=False),
    )


def build_pattern(bounds: ShardBounds, *pieces: Entries) -> Shard:
    """A shard with a 1 in each cell that these pieces have, however often, and with no times."""
    rows, columns, _, _ = Entries.join(pieces)
    cells = np.ones(len(rows), np.bool_), (rows - np.int32(bounds.first), columns)
    matrix = sparse.coo_array(cells, shape=(bounds.height, bounds.width)).tocsr()
    return Shard(
        bounds.first,
        bounds.width,
        matrix.indptr.astype(np.int64),
        matrix.indices.astype(np.int32, copy=False),
        np.ones(matrix.nnz, np.float32),
        np.broadcast_to(np.int64(NO_TIME), matrix.nnz),
    )
