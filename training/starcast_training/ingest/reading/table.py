"""What every kind of source becomes: numbered rows, whose cells are text."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from starcast_core.arrays import Ints
from starcast_core.errors import InputError
from starcast_training.compute import memory
from starcast_training.ingest.reading.bad_rows import BadRows

BLOCK_ROWS = 50_000
HEAD_ROWS = 100
"""How far into a source its delimiter and its header are looked for."""

SHOWN_ROWS = 5
"""The first rows, which a dry run shows as they were understood."""

_BYTES_PER_ROW = 70
"""About what a row takes at the peak of an import."""


class Block(NamedTuple):
    """Some rows: their line or row `numbers` in the source, and an array of text per column."""

    numbers: Sequence[int] | Ints
    columns: Sequence[pa.Array]


@dataclass(frozen=True)
class FileSummary:
    """How one source was understood.

    `form` is its format and encoding, and `columns` has the column that played each role.
    `first_rows` hold a value for each role. `skipped` bad rows were written to `bad_rows_file`.
    `attributes` has the type of each column that is kept as one.
    """

    name: str
    form: str
    columns: dict[str, str]
    ignored_columns: list[str]
    first_rows: list[dict[str, Any]]
    skipped: int
    bad_rows_file: str | None
    notes: list[str]
    attributes: dict[str, str] = field(default_factory=dict)


@dataclass
class Table:
    """Any source as rows of text, before its columns have been given a meaning."""

    label: str
    """What messages call the source."""
    form: str
    """Its format and encoding, in words."""
    header: list[str]
    """The columns' names. All are empty if the source has none."""
    blocks: Callable[[Sequence[int]], Iterator[Block]]
    """Yields the rows, once, with the columns at the positions passed to it."""
    unit: str = "row"
    """What messages call a row: "line" or "row"."""
    head: list[list[str]] = field(default_factory=list)
    """The first rows of data, if the header had to be looked for among them."""
    is_uneven: bool = False
    """True if some of those rows had fewer fields than others."""
    faults: dict[int, str] = field(default_factory=dict)
    """Why a row could not be split into cells, by its number. `blocks` adds to it."""
    delimiter: str | None = None
    is_unfinished: bool = False
    """True if it is delimited text whose last line has no ending."""
    verbatim: bool = False
    """True if its text was never a spreadsheet's or a float's, so that it needs no mending."""

    def name_of(self, at: int) -> str:
        """What messages call the column at this position."""
        return self.header[at][:60] or f"column {at + 1}"

    def unread(self, positions: Mapping[str, int]) -> list[str]:
        """The names of the columns that are at none of these positions."""
        return [self.name_of(at) for at in range(len(self.header)) if at not in positions.values()]

    def read(
        self, positions: Sequence[int], repetitive: Container[int | None] = ()
    ) -> tuple[dict[int, pa.ChunkedArray], BadRows]:
        """Read these columns to their end. Return them by position, and the faults found so far.

        Cells lose the spaces around them. `repetitive` columns are dictionary-encoded.
        """
        chunks: dict[int, list[pa.Array]] = {at: [] for at in positions}
        numbers, count, most = [], 0, memory.available() / _BYTES_PER_ROW
        for block in self.blocks(list(chunks)):
            for at, column in zip(chunks, block.columns, strict=True):
                cells = pc.utf8_trim_whitespace(column).fill_null("")
                chunks[at].append(cells.dictionary_encode() if at in repetitive else cells)
            numbers.append(np.asarray(block.numbers, np.uint32))
            if (count := count + len(block.numbers)) > most:
                raise InputError(f"{self.label} has more rows than fit in memory. Split it.")
        if not count:
            raise InputError(f"{self.label} has no rows.")
        columns = dict.fromkeys(chunks)
        for at in reversed(columns):  # One at a time, so that two copies of all never coexist.
            pa.default_memory_pool().release_unused()
            columns[at] = pa.table([pa.chunked_array(chunks.pop(at))], [""]).combine_chunks()[0]
        pa.default_memory_pool().release_unused()  # Or NumPy's peak comes on top of Arrow's.
        return columns, BadRows(self.label, self.unit, np.concatenate(numbers), self.faults)

    def summary(
        self,
        positions: Mapping[str, int],
        first_rows: list[dict[str, Any]],
        bad_rows: BadRows,
        notes: list[str],
    ) -> FileSummary:
        """The summary of this table, if each role was read from the column at its position."""
        return FileSummary(
            name=self.label,
            form=self.form,
            columns={role: self.name_of(at) for role, at in positions.items()},
            ignored_columns=self.unread(positions),
            first_rows=first_rows,
            skipped=int((~bad_rows.good).sum()),
            bad_rows_file=bad_rows.written_to,
            notes=notes,
        )
