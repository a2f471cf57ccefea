"""Tables whose header, if they have one, is one of their rows: delimited text and sheets."""

import statistics
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from starcast_core.arrays import Ints, Mask, starts_of
from starcast_core.errors import InputError
from starcast_training.ingest.reading.columns import ColumnFinder, is_number
from starcast_training.ingest.reading.table import HEAD_ROWS, Block, Table

_COMMENT_MARKS = "#", "%"


class Rows(NamedTuple):
    """Some rows of any widths. Row `n` has `widths[n]` of the `cells`, from `starts[n]` on."""

    numbers: Ints
    starts: Ints
    widths: Ints
    cells: pa.Array
    is_unfinished: bool = False
    """True if the last row has no line ending."""

    @classmethod
    def of(cls, numbers: Sequence[int] | Ints, rows: pa.Array | list[list[str]]) -> Self:
        """From each row's line number and its list of cells."""
        rows = rows if isinstance(rows, pa.Array) else pa.array(rows, pa.list_(pa.string()))
        starts = rows.offsets.to_numpy()
        return cls(np.asarray(numbers, np.int64), starts[:-1], np.diff(starts), rows.values)

    def take(self, which: Ints | slice) -> Rows:
        return Rows(self.numbers[which], self.starts[which], self.widths[which], *self[3:])

    def column(self, at: int) -> pa.Array:
        """Each row's cell in this column, or null where the row is too short."""
        short = self.widths <= at
        return self.cells.take(pa.array(self.starts + at, mask=short if short.any() else None))

    def row(self, at: int) -> list[str]:
        cells = self.cells.slice(self.starts[at], self.widths[at]).to_pylist()
        return [cell.strip() for cell in cells]

    def is_filled_from(self, column: int) -> Mask:
        """Whether each row has any text, from this column on."""
        before = starts_of(~_is_blank(self.cells))
        ends = self.starts + self.widths
        filled: Mask = before[ends] > before[np.minimum(self.starts + column, ends)]
        return filled

    def without_empty(self) -> Rows:
        """The rows that have any text."""
        if not _is_blank(self.column(0).fill_null("")).any():
            return self
        return self.take(self.is_filled_from(0).nonzero()[0])


def _is_blank(cells: pa.Array) -> Mask:
    return np.asarray(pc.or_(pc.utf8_is_space(cells), pc.equal(pc.binary_length(cells), 0)))


def table_of(
    label: str,
    form: str,
    unit: str,
    all_rows: Iterable[Rows],
    finder: ColumnFinder,
    faults: dict[int, str],
) -> Table:
    """The table under the header, without empty rows. Ragged rows join `faults`."""
    pending = (rows for rows in map(Rows.without_empty, all_rows) if len(rows.numbers))
    if (first := next(pending, None)) is None:
        raise InputError(f"{label} has no rows.")
    head = [first.row(at) for at in range(min(HEAD_ROWS, len(first.numbers)))]
    header, skip = _find_header(label, [_without_empty_end(row) for row in head], finder)
    width = len(header)
    is_uneven = any(len(row) < width for row in head[skip:])

    def blocks(wanted: Sequence[int]) -> Iterator[Block]:
        is_by_hand = is_uneven and width <= 4  # People leave out empty fields at the end.
        must_be_full = any(header) and (finder.needs_full_rows or not is_by_hand)
        fewest = max(wanted) + 1 if must_be_full else min(2, width)
        for rows in chain([first.take(slice(skip, None))], pending):
            for at in _ragged(rows, width, fewest if unit == "line" else 0).tolist():
                cause = f"{rows.widths[at]} fields where {width} are expected: {rows.row(at)[:12]}"
                faults.setdefault(int(rows.numbers[at]), cause[:300])
            yield Block(rows.numbers, [rows.column(at) for at in wanted])

    rows = [(row + [""] * width)[:width] for row in head[skip:]]
    return Table(label, form, header, blocks, unit, rows, is_uneven, faults)


def _ragged(rows: Rows, width: int, fewest: int) -> Ints:
    """The positions of rows that have text past `width` or under `fewest` cells, or are cut off."""
    ragged = rows.widths > width
    if ragged.any():
        ragged &= rows.is_filled_from(width)
    if rows.is_unfinished and (rows.widths[:-1] >= width).all():
        fewest = width
    return np.flatnonzero(ragged | (rows.widths < fewest))


def _find_header(label: str, rows: list[list[str]], finder: ColumnFinder) -> tuple[list[str], int]:
    """The columns' names, all empty if there are none, and how many rows come before the data."""
    for at, row in enumerate(rows):
        if finder.is_header(row):
            above = [own for own in rows[:at] if len(own) == len(row)]
            if any(is_number(cell) for own in above for cell in (own if len(own) > 2 else own[:1])):
                raise InputError(f"{label} has data above its header. Move the header up.")
            is_commented = row[0] in _COMMENT_MARKS and len(rows[-1]) == len(row) - 1
            return row[is_commented:], at + 1
        if len(row) > 2 and sum(map(is_number, row)) > 1 and not _is_title(row):
            break
    skip = next((at for at, row in enumerate(rows) if len(row) > 1 and not _is_title(row)), 0)
    first, *rest = rows[skip:]
    is_unlike_data = any(map(is_number, rest[0] if rest else "0")) or finder.names_any(first)
    if is_unlike_data and not any(map(is_number, first)):
        return first, skip + 1
    widths = [len(row) for row in rows[skip:]]
    return [""] * (max(widths) if max(widths) <= 4 else statistics.median_high(widths)), skip


def _without_empty_end(row: list[str]) -> list[str]:
    return row[: max((at for at, cell in enumerate(row) if cell), default=0) + 1]


def _is_title(row: list[str]) -> bool:
    """Whether the row is a comment, or has just one cell, with letters in it, as a title does."""
    is_comment = row[0].partition(" ")[0] in _COMMENT_MARKS
    return is_comment or (sum(map(bool, row)) == 1 and any(map(str.isalpha, "".join(row))))
