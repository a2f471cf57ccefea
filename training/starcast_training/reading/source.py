"""Opening any source, and reading the chosen columns of its rows."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from starcast_core.arrays import Ints
from starcast_core.errors import InputError
from starcast_core.options import ReadOptions
from starcast_core.store import sqlite, urls
from starcast_training.reading import files, text, typed
from starcast_training.reading.columns import Chooser, Layout, Role
from starcast_training.reading.grid import HEAD_ROWS, Block, Grid
from starcast_training.reading.problems import Problems

Source = Any
"""A path, a database's URL (with a query), a data frame, an Arrow table or a dict of columns."""


class Rows(NamedTuple):
    """`columns` are by role. `ragged` explains the rows that have too few or too many cells."""

    numbers: Ints
    columns: dict[str, pa.Array]
    ragged: dict[int, str]


class Table:
    """A source whose columns are known. Its rows can be read once."""

    def __init__(self, grid: Grid, chooser: Chooser) -> None:
        self.grid, self.label = grid, grid.label
        self.problems = Problems(grid.label, grid.unit)
        self.layout: Layout
        if grid.header is not None:
            self.layout = chooser.by_header(grid.label, grid.header)
            self._blocks = grid.blocks(list(self.layout.positions.values()))
            return
        blocks = (block.take(block.filled_from(0).nonzero()[0]) for block in grid.blocks([]))
        self._blocks = (block for block in blocks if len(block.numbers))
        if (first := next(self._blocks, None)) is None:
            raise InputError(f"{grid.label} has no rows.")
        head = [first.row(at) for at in range(min(HEAD_ROWS, len(first.numbers)))]
        self.layout = chooser.by_head(grid.label, head)
        rest = first.take(np.arange(self.layout.skip, len(first.numbers)))
        self._blocks = chain([rest], self._blocks)

    def describe(self) -> dict[str, str]:
        """The column of each role, as the user knows it."""
        positions, header, *_ = self.layout
        return {
            role: header[at] if header else f"column {at + 1}" for role, at in positions.items()
        }

    def rows(self) -> Iterator[Rows]:
        positions, typed_ = self.layout.positions, self.grid.header is not None
        for block in self._blocks:
            places = range(len(positions)) if typed_ else positions.values()
            columns = dict(zip(positions, map(block.column, places), strict=True))
            yield Rows(block.numbers, columns, {} if typed_ else self._ragged(block))

    def _ragged(self, block: Block) -> dict[int, str]:
        positions, header, _, width = self.layout
        odd = block.widths > width
        if odd.any():
            odd &= block.filled_from(width) > 0
        if self.grid.unit == "line":  # A line may be a stray note, or ratings that were cut short.
            needed = max(positions.values()) if header and "rating" in positions else 1
            odd |= block.widths <= min(needed, width - 1)
        return {
            at: f"{block.widths[at]} fields where {width} are expected: {block.row(at)[:12]}"[:300]
            for at in odd.nonzero()[0].tolist()
        }


@contextmanager
def open_table(
    source: Source, roles: Sequence[Role], options: ReadOptions, names: Sequence[str]
) -> Iterator[Table]:
    """`names` say which file to take from a folder or a zip."""
    chooser = Chooser(roles, options.model_dump())
    with ExitStack() as stack:
        if not isinstance(source, str | os.PathLike):
            grid = typed.read_frame(source)
        elif options.query:
            grid = stack.enter_context(typed.read_query(str(source), options.query))
        elif urls.is_connection_text(str(source)) and not Path(source).exists():
            raise InputError("To read from a database, give its URL and --query 'SELECT ...'.")
        else:
            path, label = stack.enter_context(files.plain_file(Path(source).expanduser(), names))
            with path.open("rb") as file:
                magic = file.read(16)
            if magic.startswith(b"PAR1"):
                grid = typed.read_parquet(path, label)
            elif magic == sqlite.HEADER:
                raise InputError(f"{label} is a SQLite database. Add --query 'SELECT ...'.")
            elif files.is_workbook(path):
                grid = stack.enter_context(typed.read_workbook(path, label, options.sheet))
            else:
                grid = text.read_text(path, label, chooser.is_header)
        yield Table(grid, chooser)
