"""What a table of movies and one of users have in common: a row of fields for each id."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from starcast_core.data.attributes import AttributeType
from starcast_core.errors import InputError
from starcast_training.ingest.reading.bad_rows import BadRows
from starcast_training.ingest.reading.cells import LEFT_OUT
from starcast_training.ingest.reading.columns import ColumnFinder, listing
from starcast_training.ingest.reading.ids import EncodedColumn
from starcast_training.ingest.reading.table import FileSummary, Table

Columns = Mapping[int, pa.ChunkedArray]
"""Cells, by their column's position."""

Cells = Callable[[int], Any]
"""Gives one field's value in a row, or LEFT_OUT."""


class FileEdits(Mapping[str, dict[str, Any]]):
    """A table's `Edits`. Each row's are put together when asked for, which spares memory."""

    def __init__(self, rows: dict[str, int], fields: Mapping[str, Cells]) -> None:
        self._rows, self._fields = rows, fields

    @classmethod
    def of(cls, ids: EncodedColumn, bad_rows: BadRows, fields: Mapping[str, Cells]) -> FileEdits:
        """From the last good row of each id."""
        good = bad_rows.good.nonzero()[0]
        texts = ids.texts.take(ids.codes[good]).to_pylist()
        return cls(dict(zip(texts, good.tolist(), strict=True)), fields)

    def without(self, ids: Collection[str]) -> FileEdits:
        return FileEdits({id_: self._rows[id_] for id_ in self if id_ not in ids}, self._fields)

    def notes(self, bad_rows: BadRows) -> list[str]:
        """A note, if the good rows repeat an id."""
        repeats = int(bad_rows.good.sum()) - len(self)
        return [f"{repeats:,} rows repeat an id. Each column's last value is kept."] * bool(repeats)

    def __getitem__(self, id_: str) -> dict[str, Any]:
        row, fields = self._rows[id_], self._fields.items()
        return {name: own for name, cells in fields if (own := cells(row)) is not LEFT_OUT}

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)


@dataclass(frozen=True)
class Described:
    """What a table of movies or of users says: `edits`, and the `types` of its attributes."""

    edits: FileEdits
    types: dict[str, AttributeType]
    file: FileSummary


def emptied(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """The cells, with those that are LEFT_OUT empty."""
    return pc.if_else(pc.equal(cells, LEFT_OUT), "", cells)


def filled_down(columns: Columns, ids: EncodedColumn) -> Columns:
    """The columns, with each blank cell taken from the id's last row before it that has one.

    A shop's export has a row for each variant of a product, and describes it in only the first.
    """
    if len(ids.texts) == len(ids.codes):
        return columns
    order = ids.codes.argsort(kind="stable")
    is_first, places = np.diff(ids.codes[order], prepend=-1) > 0, order.argsort()

    def filled(cells: pa.ChunkedArray) -> pa.ChunkedArray:
        stays = is_first | ~pc.is_in(cells, pa.array(["", LEFT_OUT])).to_numpy()[order]
        return cells.take(order[np.maximum.accumulate(np.arange(len(order)) * stays)][places])

    return {at: filled(cells) for at, cells in columns.items()}


def only_ids_error(table: Table, finder: ColumnFinder) -> InputError:
    """The error for a table that has nothing to keep."""
    return InputError(
        f"{table.label} has nothing but ids: {listing(table)}. If its lines were split wrongly, "
        f"add {finder.flag('delimiter')}."
    )
