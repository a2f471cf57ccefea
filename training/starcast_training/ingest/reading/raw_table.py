"""What every kind of source becomes: blocks of numbered rows, whose cells are text."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from starcast_core.arrays import Ints, starts_of

BLOCK_ROWS = 50_000
HEAD_ROWS = 100
"""How far into a source its header is looked for."""


class Block(NamedTuple):
    """Some rows, with their cells end to end, and stripped of surrounding space.

    Row `n` is on line `numbers[n]` of the source, and has `widths[n]` cells from `starts[n]` on.
    """

    numbers: Ints
    starts: Ints
    widths: Ints
    cells: pa.Array

    @classmethod
    def of(cls, numbers: Sequence[int] | Ints, rows: pa.Array | list[list[str]]) -> Self:
        """From each row's line number and its list of cells."""
        rows = rows if isinstance(rows, pa.Array) else pa.array(rows, pa.list_(pa.string()))
        starts = rows.offsets.to_numpy()
        cells = pc.utf8_trim_whitespace(rows.values)
        return cls(np.asarray(numbers, np.int64), starts[:-1], np.diff(starts), cells)

    @classmethod
    def of_columns(cls, first: int, columns: Sequence[pa.Array]) -> Self:
        """From columns of text, all of one length, whose first row has the number `first`."""
        height, width = len(columns[0]), len(columns)
        across = np.arange(height * width).reshape(width, height).T.ravel()
        cells = pc.utf8_trim_whitespace(pa.concat_arrays(columns).fill_null("").take(across))
        rows = np.arange(height)
        return cls(first + rows, rows * width, np.full(height, width), cells)

    def take(self, which: Ints) -> "Block":
        """The rows at these positions."""
        return Block(self.numbers[which], self.starts[which], self.widths[which], self.cells)

    def column(self, at: int) -> pa.Array:
        """Each row's cell in this column, or empty text where the row is too short."""
        short = self.widths <= at
        if not short.any():
            return self.cells.take(self.starts + at)
        return self.cells.take(pa.array(self.starts + at, mask=short)).fill_null("")

    def row(self, at: int) -> list[str]:
        cells: list[str] = self.cells.slice(self.starts[at], self.widths[at]).to_pylist()
        return cells

    def filled_from(self, column: int) -> Ints:
        """How many cells of each row, from this column on, are not empty."""
        before = starts_of(pc.binary_length(self.cells).to_numpy() > 0)
        ends = self.starts + self.widths
        filled: Ints = before[ends] - before[np.minimum(self.starts + column, ends)]
        return filled


class RawTable(NamedTuple):
    """Any source as rows of text, before its columns have been given a meaning."""

    label: str
    """What messages call the source."""
    unit: str
    """What they call a row of it: "line" or "row"."""
    header: list[str] | None
    """The columns' names, if the format has a place for them. If not, a row may hold them."""
    blocks: Callable[[Sequence[int]], Iterator[Block]]
    """Yields the rows. With a `header`, it gives only the columns at the positions passed to it."""
    verbatim: bool = False
    """True if its text was never a spreadsheet's or a float's, so that ids need no mending."""
