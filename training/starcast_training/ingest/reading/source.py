"""Opening any source, and reading the chosen columns of its rows."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from starcast_core.arrays import Ints
from starcast_core.errors import InputError
from starcast_core.options import ReadOptions
from starcast_core.store import sqlite, urls
from starcast_training.ingest.reading import files, text, typed
from starcast_training.ingest.reading.bad_rows import BadRows
from starcast_training.ingest.reading.columns import ColumnFinder, Layout, Role
from starcast_training.ingest.reading.raw_table import HEAD_ROWS, Block, RawTable

Source = Any
"""A path, a database's URL (with a query), a data frame, an Arrow table or a dict of columns."""


class RowsByRole(NamedTuple):
    """Some rows: their line or row `numbers` in the source, and their cells' text by role.

    `ragged` has a message for each row, by position, that has too few or too many cells.
    """

    numbers: Ints
    columns: dict[str, pa.Array]
    ragged: dict[int, str]


class Table:
    """A `RawTable` with the `layout` of its columns found. Its rows can be read once."""

    def __init__(self, raw: RawTable, finder: ColumnFinder) -> None:
        self.raw, self.label = raw, raw.label
        self.bad_rows = BadRows(raw.label, raw.unit)
        self.layout: Layout
        if raw.header is not None:
            self.layout = finder.by_header(raw.label, raw.header)
            self._blocks = raw.blocks(list(self.layout.positions.values()))
            return
        blocks = (block.take(block.filled_from(0).nonzero()[0]) for block in raw.blocks([]))
        self._blocks = (block for block in blocks if len(block.numbers))
        if (first := next(self._blocks, None)) is None:
            raise InputError(f"{raw.label} has no rows.")
        head = [first.row(at) for at in range(min(HEAD_ROWS, len(first.numbers)))]
        self.layout = finder.by_first_rows(raw.label, head)
        rest = first.take(np.arange(self.layout.skip, len(first.numbers)))
        self._blocks = chain([rest], self._blocks)

    def describe(self) -> dict[str, str]:
        """For each role, its column's name, or its position if there is no header."""
        positions, header, *_ = self.layout
        return {
            role: header[at] if header else f"column {at + 1}" for role, at in positions.items()
        }

    def rows(self) -> Iterator[RowsByRole]:
        """The data rows, block by block, without empty ones."""
        positions, is_typed = self.layout.positions, self.raw.header is not None
        for block in self._blocks:
            places = range(len(positions)) if is_typed else positions.values()
            columns = dict(zip(positions, map(block.column, places), strict=True))
            yield RowsByRole(block.numbers, columns, {} if is_typed else self._ragged(block))

    def _ragged(self, block: Block) -> dict[int, str]:
        """A message for each row of the block, by position, that has too few or too many cells."""
        positions, header, _, width = self.layout
        odd = block.widths > width
        if odd.any():
            odd &= block.filled_from(width) > 0
        if self.raw.unit == "line":  # A line may be a stray note, or ratings that were cut short.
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
    """Open any source, and find the columns that play these roles. Raises InputError.

    `names` say which file to take from a folder or a zip.
    """
    finder = ColumnFinder(roles, options.model_dump())
    with ExitStack() as stack:
        if not isinstance(source, str | os.PathLike):
            raw = typed.read_frame(source)
        elif options.query:
            raw = stack.enter_context(typed.read_query(str(source), options.query))
        elif urls.is_connection_text(str(source)) and not Path(source).exists():
            raise InputError("To read from a database, give its URL and --query 'SELECT ...'.")
        else:
            path, label = stack.enter_context(files.plain_file(Path(source).expanduser(), names))
            raw = stack.enter_context(_open_by_format(path, label, options, finder))
        yield Table(raw, finder)


def _open_by_format(
    path: Path, label: str, options: ReadOptions, finder: ColumnFinder
) -> AbstractContextManager[RawTable]:
    """Open an unpacked file with the reader for its format, which is told by its content.

    To add a format, write a function that returns a `RawTable`, and give it a branch here. If
    the format is compressed, that function must call `files.check_unpacked`.
    """
    with path.open("rb") as file:
        magic = file.read(len(sqlite.HEADER))
    if magic.startswith(b"PAR1"):
        return nullcontext(typed.read_parquet(path, label))
    if magic == sqlite.HEADER:
        raise InputError(f"{label} is a SQLite database. Add --query 'SELECT ...'.")
    if files.is_workbook(path):
        return typed.read_workbook(path, label, options.sheet)
    return nullcontext(text.read_text(path, label, finder.is_header))
